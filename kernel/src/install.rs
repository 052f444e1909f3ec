//! Registers the kernel with Jupyter.

use std::path::{Path, PathBuf};
use std::{env, fs};

use jupyter_protocol::JupyterKernelspec;
use meshell_shell::Language;
use serde_json::json;

/// Writes the kernel's description under `prefix` or for this user, and returns its folder.
pub fn install(prefix: Option<&Path>, language: Language) -> Result<PathBuf, String> {
    let data = prefix.map(|prefix| prefix.join("share/jupyter")).or_else(user_data_folder);
    let data = data.ok_or("there is no home folder; set JUPYTER_DATA_DIR, or give --prefix")?;
    let program =
        env::current_exe().map_err(|error| format!("cannot find this program's file: {error}"))?;
    let program = program.to_str().ok_or_else(|| {
        format!("Jupyter cannot start {}: move it to a path that is UTF-8", program.display())
    })?;
    let (option, display_name, syntax) = match language {
        Language::Rust => (Some("--rust"), "meshell (Rust)", "rust"),
        _ => (None, "meshell", "python"),
    };
    let argv = [program, "kernel", "start"].into_iter().chain(option).chain(["{connection_file}"]);
    let description = json!(JupyterKernelspec {
        argv: argv.map(String::from).collect(),
        display_name: display_name.into(),
        language: syntax.into(),
        metadata: Some([("debugger".into(), false.into())].into()),
        interrupt_mode: Some("message".into()),
        env: Some([].into()),
    });
    let folder = data.join("kernels").join(language.kernel());
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("kernel.json"), format!("{description:#}\n")))
        .map_err(|error| {
            format!(
                "cannot write to {}: {error}; give another place with --prefix",
                folder.display()
            )
        })?;
    Ok(folder)
}

/// The folder that `jupyter --data-dir` names.
fn user_data_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("JUPYTER_DATA_DIR")
        .or_else(|| Some(variable("XDG_DATA_HOME")?.join("jupyter")))
        .or_else(|| Some(env::home_dir()?.join(".local/share/jupyter")))
}
