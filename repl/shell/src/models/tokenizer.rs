//! `ms.tokenizer`: text to token ids and back, from a `tokenizer.json`.

use crate::errors::raise;
use crate::numpy::{path_arg, to_tensor};
use meshell_api::DType;
use meshell_lang::prelude::*;
use meshell_tensor::files::{expand_home, io_error};
use std::path::Path;
use tokenizers::Tokenizer;

/// The largest tokenizers have about 35 MB, so this is some other file.
const MOST_FILE_BYTES: u64 = 256 << 20;
/// Encoding cannot be interrupted, and takes about a second for this much.
const MOST_TEXT_BYTES: usize = 4 << 20;

struct TokenizerObject(Tokenizer);

pub(super) static TOKENIZER: NativeType = NativeType::new("meshell.Tokenizer")
    .getters(&[Getter::new("vocab_size", |_, this| Ok(inner(this)?.get_vocab_size(true).into()))])
    .methods(&[
        Method::new("encode", encode),
        Method::new("decode", decode),
        Method::new("token_to_id", |_, this, args| {
            let id = inner(this)?.token_to_id(args.bind(["token"])?[0].get()?);
            Ok(id.map(i64::from).into())
        }),
    ]);

pub(super) fn open(interp: &Interp, args: Args) -> Result<Value> {
    let [path] = args.bind(["path"])?;
    let mut path = expand_home(Path::new(&path_arg(interp, path)?));
    if path.is_dir() {
        path.push("tokenizer.json");
    }
    let unreadable = |error| raise(io_error("read", &path, &error));
    let foreign =
        |reason: &str| value_error(format!("{} is not a tokenizer.json: {reason}", path.display()));
    let facts = path.metadata().map_err(unreadable)?;
    if !facts.is_file() || facts.len() > MOST_FILE_BYTES {
        return Err(foreign("it is no ordinary file of up to 256 MiB"));
    }
    let bytes = std::fs::read(&path).map_err(unreadable)?;
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(foreign("it is a Git LFS pointer; run `git lfs pull`"));
    }
    let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
    let mut tokenizer = Tokenizer::from_bytes(json).map_err(|it| foreign(&it.to_string()))?;
    // Some files keep their training's settings, which would silently cut or pad a prompt.
    tokenizer.with_padding(None).with_truncation(None).map_err(|it| foreign(&it.to_string()))?;
    Ok(Value::object(TokenizerObject(tokenizer)))
}

fn inner(this: &Value) -> Result<&Tokenizer> {
    Ok(&this.cast::<TokenizerObject>()?.0)
}

fn encode(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [text, special] = args.bind(["text", "add_special_tokens?"])?;
    let text: &str = text.get()?;
    if text.len() > MOST_TEXT_BYTES {
        return Err(value_error("encode takes up to 4 MiB of text at a time"));
    }
    let encoding = inner(this)?.encode_fast(text, special.or(true)?).map_err(failed)?;
    Ok(Value::list(encoding.get_ids().iter().map(|&id| i64::from(id))))
}

fn decode(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [ids, skip_special] = args.bind(["ids", "skip_special_tokens?"])?;
    let (tokenizer, given) = (inner(this)?, to_tensor(interp, ids.value(), None)?);
    if given.ndim() > 1 || (given.dtype().is_float() && given.size() > 0) {
        return Err(type_error("ids must be an integer or a sequence of integers"));
    }
    // The crate would drop an unknown id without a word.
    let known = |id: i64| {
        let known = u32::try_from(id).ok().filter(|&id| tokenizer.id_to_token(id).is_some());
        known.ok_or_else(|| value_error(format!("this tokenizer has no token {id}")))
    };
    let ids = given.to_dtype(DType::Int64).and_then(|ids| ids.to_vec::<i64>()).map_err(raise)?;
    let ids: Vec<u32> = ids.into_iter().map(known).collect::<Result<_>>()?;
    Ok(tokenizer.decode(&ids, skip_special.or(false)?).map_err(failed)?.into())
}

fn failed(error: tokenizers::Error) -> Exception {
    value_error(error.to_string())
}

impl Object for TokenizerObject {
    fn native_type(&self) -> &'static NativeType {
        &TOKENIZER
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("Tokenizer of {} tokens", self.0.get_vocab_size(true)))
    }
}
