//! One call of a function: its values, its sizes, and where it is.

use super::check::{Sizes, converted};
use super::prepare::{Action, Operand, Prepared, Step};
use super::{Function, VirtualMachine, missing};
use meshell_api::{DType, Error, Result, text};
use meshell_ir::{PrimExpr, Type};
use meshell_session::Local;

/// A step is shown with at most this many characters.
const LONGEST_STEP: usize = 120;

pub(super) struct Frame<'a> {
    vm: &'a VirtualMachine,
    function: &'a Prepared,
    /// The step that is running.
    at: usize,
    slots: Vec<Option<Local>>,
    pub sizes: Sizes,
    /// How many sizes there were at the start of each branch that it is in.
    pub branches: Vec<usize>,
}

impl<'a> Frame<'a> {
    /// Checks `args` against the parameters of the function at `index`.
    pub fn enter(vm: &'a VirtualMachine, index: usize, args: Vec<Local>) -> Result<Self> {
        let function = &vm.executable.functions[index];
        let Prepared { name, params, .. } = function;
        if args.len() != params.len() {
            let names: Vec<&str> = params.iter().map(|param| param.name()).collect();
            let wanted = text::count(params.len(), "argument");
            return Err(Error::wrong_type(format!(
                "{name}({}) takes {wanted}, not {}",
                names.join(", "),
                args.len()
            )));
        }
        let args = args.into_iter().zip(params).map(|(arg, param)| converted(arg, param.ty()));
        let args: Vec<Local> = args.collect();
        let mut sizes = Sizes::default();
        for (arg, param) in args.iter().zip(params) {
            if let (Local::Int(value), Type::Prim(DType::Int64)) = (arg, param.ty()) {
                sizes.learn(&param.name().into(), *value);
            }
        }
        args.iter().zip(params).for_each(|(arg, param)| sizes.learn_from(arg, param.ty()));
        let mut slots = Vec::with_capacity(function.slots.len());
        for (arg, param) in args.into_iter().zip(params) {
            sizes.check(&arg, param.ty(), || format!("argument {} of {name}", param.name()))?;
            slots.push(Some(arg));
        }
        slots.resize(function.slots.len(), None);
        Ok(Self { vm, function, at: 0, slots, sizes, branches: vec![] })
    }

    pub fn step(&self) -> &'a Step {
        &self.function.steps[self.at]
    }

    /// The type of the running step's variable, which can state a device that its value's lacks.
    pub fn target_type(&self) -> &'a Type {
        let step = self.step();
        self.function.slots[step.target].as_ref().map_or(step.source.ty(), |var| var.ty())
    }

    /// Gives the running step its value.
    pub fn store(&mut self, value: Local) {
        let target = self.step().target;
        self.slots[target] = Some(value);
    }

    /// Gives the running step its value, and goes on to the next.
    pub fn finish(&mut self, value: Local) {
        self.store(value);
        self.advance();
    }

    pub fn advance(&mut self) {
        self.jump(self.at + 1);
    }

    /// Frees what only the steps before `to` read.
    pub fn jump(&mut self, to: usize) {
        for &slot in self.function.steps[self.at..to].iter().flat_map(|step| &step.frees) {
            self.slots[slot] = None;
        }
        self.at = to;
    }

    /// The values of the running step's operands.
    pub fn operands(&self) -> Result<Vec<Local>> {
        self.step().operands.iter().map(|operand| self.value(operand)).collect()
    }

    fn value(&self, operand: &Operand) -> Result<Local> {
        Ok(match operand {
            Operand::Slot(slot) => self.slots[*slot].clone().ok_or_else(|| {
                Error::runtime("a variable is read outside the branch that defines it")
            })?,
            Operand::Constant(constant) => match &**constant {
                (Local::Tensor(tensor), Type::Tensor(ty)) => {
                    let device = self.vm.devices.device_of(ty, self.vm.devices.home(&[])?)?;
                    Local::Tensor(self.vm.constants.on(tensor, device)?)
                }
                (value, _) => value.clone(),
            },
            Operand::Size(size) => match self.sizes.value(size)? {
                Some(value) => Local::Int(value),
                None => self.without_size([size])?,
            },
            Operand::Shape(extents) => match self.sizes.values(extents)? {
                Some(extents) => Local::Shape(extents),
                None => self.without_size(extents)?,
            },
            Operand::Tuple(items) => {
                Local::Tuple(items.iter().map(|item| self.value(item)).collect::<Result<_>>()?)
            }
            Operand::Global(entry) => Function { vm: self.vm.clone(), entry: entry.clone() }.into(),
        })
    }

    /// The value of what reads `sizes`, of which one has no value.
    pub fn without_size<'s>(&self, sizes: impl IntoIterator<Item = &'s PrimExpr>) -> Result<Local> {
        if self.vm.allows_missing {
            return Ok(missing::value());
        }
        let mut names = sizes.into_iter().flat_map(PrimExpr::vars);
        let name = names.find(|name| matches!(self.sizes.value(&PrimExpr::var(name)), Ok(None)));
        Err(Error::value(format!(
            "the size {} has no value; a parameter or an R.match_cast must have it as an extent",
            name.unwrap_or_default()
        )))
    }

    /// The function and the running step, in one line.
    pub fn location(&self) -> String {
        let step = self.step();
        let target = self.function.slots[step.target].as_ref();
        let source = match target {
            _ if matches!(step.action, Action::Branch { .. }) => {
                format!("if {}", step.source)
            }
            Some(var) => format!("{} = {}", var.name(), step.source),
            None => step.source.to_string(),
        };
        let line = source.lines().next().unwrap_or_default();
        let (shown, hidden) = line.split_at(line.floor_char_boundary(LONGEST_STEP));
        let more = if hidden.is_empty() { "" } else { " ..." };
        format!("in {}: {shown}{more}", self.function.name)
    }

    /// The variables that still have a value.
    pub fn locals(&self) -> Vec<(String, Local)> {
        let named = self.function.slots.iter().zip(&self.slots).filter_map(|(var, value)| {
            Some((var.as_ref()?.name().to_owned(), missing::to_none(value.clone()?)))
        });
        named.collect()
    }
}
