//! Moves the text of a test from CPUs to GPUs.

/// Makes each session start with `init_ccl("nccl", 0, 1, ..)`. No line moves.
pub fn sessions(text: &str) -> String {
    ["ProcessSession", "ThreadedSession"].iter().fold(text.to_owned(), |text, class| {
        let start = format!("(s := di.{class}(*a, **k)).init_ccl('nccl', *range(s.num_workers))");
        text.replace(&format!("di.{class}("), &format!("(lambda *a, **k: {start} or s)("))
    })
}

/// Names GPUs and the CUDA target wherever the code names CPUs and theirs.
pub fn targets(text: &str) -> String {
    text.replace("tvm.cpu(", "tvm.cuda(").replace("\"llvm", "\"cuda")
}

/// Turns `cpu:1` into `cuda:1`, and widens the tables that then need it.
pub fn device_names(text: &str) -> String {
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    for header in 0..lines.len() {
        let is_row = |line: &&String| line.starts_with(' ');
        let rows = lines[header..].iter().take_while(is_row).count();
        widen_device_column(&mut lines[header..header + rows]);
    }
    lines.join("\n").replace("cpu:", "cuda:")
}

fn widen_device_column(table: &mut [String]) {
    const HEADING: &str = "  device  ";
    let Some(start) = table.first().and_then(|header| header.find(HEADING)) else { return };
    let next_column = table[0][start + HEADING.len()..].trim_start();
    let column = start + 2..table[0].len() - next_column.len() - 2;
    let cell = |row: &str| {
        let cell = row.get(column.clone()).filter(|_| !row.starts_with(" ..."))?;
        Some(cell.trim_end().replace("cpu:", "cuda:"))
    };
    let width = table.iter().filter_map(|row| cell(row)).map(|it| it.len()).max().unwrap();
    for row in table {
        if let Some(cell) = cell(row) {
            row.replace_range(column.clone(), &format!("{cell:width$}"));
        }
    }
}
