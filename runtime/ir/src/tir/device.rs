//! The statements that only a GPU can run. Each is a block that an attribute marks, so whatever
//! walks, rewrites or stores TIR keeps it without knowing of it.

use super::{Attr, Block, Buffer, Expr, ExprKind, Range, Region, Stmt};
use meshell_api::{DType, Result};

const BARRIER: &str = "meshell.storage_sync";
const SOURCE: &str = "meshell.kernel_source";
const NAME: &str = "meshell.kernel_name";
/// A letter for each argument: `d` for a buffer's data, and `v` for a value.
const ARGUMENTS: &str = "meshell.kernel_arguments";

/// A `T.call_kernel`: the launch of a kernel that is written in CUDA C.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExternalKernel {
    /// What defines it.
    pub source: String,
    /// Its name in the source.
    pub name: String,
    /// Blocks along x, y and z.
    pub blocks: [Expr; 3],
    /// Threads of each block along x, y and z.
    pub threads: [Expr; 3],
    /// One for each of its parameters.
    pub arguments: Vec<KernelArgument>,
}

/// What an [`ExternalKernel`] is given.
#[derive(Clone, Debug)]
pub enum KernelArgument {
    /// `buffer.data`, which the kernel may read and write.
    Data(Buffer),
    /// A number.
    Value(Expr),
}

fn text(text: &str) -> Attr {
    Attr::Plain(crate::Attr::Str(text.to_owned()))
}

impl Block {
    /// `T.tvm_storage_sync`: where the threads of a block wait for each other.
    pub fn barrier() -> Self {
        let attrs = [(BARRIER.to_owned(), text("shared"))].into();
        Self { name: "storage_sync".to_owned(), attrs, ..Self::default() }
    }

    /// Whether it is a [`barrier`](Self::barrier).
    pub fn is_barrier(&self) -> bool {
        self.attrs.contains_key(BARRIER)
    }

    /// `T.call_kernel`, with the blocks and then the threads in `grid`.
    pub fn launching(
        source: &str,
        name: &str,
        grid: [[Expr; 3]; 2],
        arguments: Vec<KernelArgument>,
    ) -> Result<Self> {
        let mut block = Self { name: "call_kernel".to_owned(), ..Self::default() };
        block.body.extend(grid.into_iter().flatten().map(Stmt::Evaluate));
        let mut letters = String::new();
        for argument in arguments {
            let (letter, value) = match argument {
                KernelArgument::Value(value) => ('v', value),
                KernelArgument::Data(buffer) => {
                    let ranges = buffer.shape().iter().cloned().map(Range::up_to);
                    let ranges: Vec<Range> = ranges.collect::<Result<_>>()?;
                    let origin = vec![Expr::int(0, DType::Int32)?; ranges.len()];
                    let first = Expr::load(&buffer, origin)?;
                    block.writes.push(Region { buffer, ranges });
                    ('d', first)
                }
            };
            letters.push(letter);
            block.body.push(Stmt::Evaluate(value));
        }
        block.reads.clone_from(&block.writes);
        let attrs = [(SOURCE, source), (NAME, name), (ARGUMENTS, &letters)];
        block.attrs = attrs.map(|(key, value)| (key.to_owned(), text(value))).into();
        Ok(block)
    }

    /// The kernel that it launches, if [`launching`](Self::launching) made it.
    pub fn external(&self) -> Option<ExternalKernel> {
        let text = |key| match self.attrs.get(key)? {
            Attr::Plain(crate::Attr::Str(text)) => Some(text.clone()),
            _ => None,
        };
        let (source, name, letters) = (text(SOURCE)?, text(NAME)?, text(ARGUMENTS)?);
        let values = self.body.iter().map(|statement| match statement {
            Stmt::Evaluate(value) => Some(value.clone()),
            _ => None,
        });
        let values: Vec<Expr> = values.collect::<Option<_>>()?;
        let (blocks, rest) = values.split_first_chunk::<3>()?;
        let (threads, given) = rest.split_first_chunk::<3>()?;
        let arguments =
            given.iter().zip(letters.chars()).map(|(value, letter)| match value.kind() {
                ExprKind::Load(buffer, _) if letter == 'd' => KernelArgument::Data(buffer.clone()),
                _ => KernelArgument::Value(value.clone()),
            });
        let (blocks, threads, arguments) = (blocks.clone(), threads.clone(), arguments.collect());
        Some(ExternalKernel { source, name, blocks, threads, arguments })
    }
}
