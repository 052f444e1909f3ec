//! The steps that compute a value and leave the course of the function alone.

use super::check::{converted, describe};
use super::frame::Frame;
use super::host::needs_workers;
use super::missing;
use super::prepare::Action;
use super::run::Machine;
use crate::{collectives, compute::compute_on};
use meshell_api::{Device, Error, Result};
use meshell_ir::Type;
use meshell_ir::relax::Call;
use meshell_session::{Args, Fault, Local};

impl Machine<'_> {
    /// The value of a step after which the next one runs.
    pub(super) fn value(
        &self,
        frame: &mut Frame,
        mut operands: Vec<Local>,
    ) -> Result<Local, Fault> {
        let (step, devices) = (frame.step(), &self.vm.devices);
        let ty = step.source.ty();
        Ok(match &step.action {
            Action::Copy => operands.swap_remove(0),
            Action::Item(index) => match operands.swap_remove(0) {
                Local::Tuple(mut items) if *index < items.len() => items.swap_remove(*index),
                other if missing::is(&other) => other,
                other => {
                    let message = format!("{} has no item {index}", describe(&other));
                    return Err(Error::wrong_type(message).into());
                }
            },
            Action::MatchCast => {
                self.admit(frame, operands.swap_remove(0), || "the value of R.match_cast".into())?
            }
            Action::Collective(call) if collectives::runs_without_operands(call) => {
                self.collective(call, operands, ty)?
            }
            _ if self.vm.allows_missing && operands.iter().any(missing::is_in) => missing::value(),
            Action::Collective(call) => self.collective(call, operands, ty)?,
            Action::Compute(call) => {
                let home = devices.gather(&mut operands, frame.target_type())?;
                devices.place(compute_on(home, call, &operands)?, frame.target_type(), home)?
            }
            Action::Transfer => {
                let data = Args(&operands).tensor(0, "data")?;
                match devices.place(operands[0].clone(), ty, devices.home(&operands)?)? {
                    Local::Tensor(it) if it.shares_storage(data) => Local::Tensor(it.copy()?),
                    moved => moved,
                }
            }
            Action::Kernel(name) => self.filled(frame, operands, &|args| {
                Ok(self.vm.executable.kernels.run(name, args)?)
            })?,
            Action::Fill(name) => {
                self.filled(frame, operands, &|args| self.packed(name, args).map(drop))?
            }
            Action::Packed(name) => {
                let result = self.packed(name, &operands)?;
                self.admit_result(frame, result, || format!("the result of {name}"))?
            }
            _ => {
                let result = self.host.call(&operands[0], &operands[1..])?;
                self.admit_result(frame, result, || "the callback's result".into())?
            }
        })
    }

    /// `value`, once it is known to have the running step's type.
    fn admit(
        &self,
        frame: &mut Frame,
        value: Local,
        subject: impl Fn() -> String,
    ) -> Result<Local> {
        let ty = frame.step().source.ty();
        let value = converted(value, ty);
        frame.sizes.learn_from(&value, ty);
        frame.sizes.check(&value, ty, subject)?;
        Ok(value)
    }

    fn admit_result(
        &self,
        frame: &mut Frame,
        result: Local,
        subject: impl Fn() -> String,
    ) -> Result<Local> {
        match frame.step().source.ty().is_void() {
            true => Ok(Local::Tuple(vec![])),
            false => self.admit(frame, result, subject),
        }
    }

    /// As in TVM, a function of the module hides a global one.
    fn packed(&self, name: &str, args: &[Local]) -> Result<Local, Fault> {
        match self.vm.executable.module().prim_funcs.contains_key(name) {
            true => self.vm.function(name)?.run(self.host, args),
            false => self.host.call(&Local::Function(name.to_owned()), args),
        }
    }

    fn collective(&self, call: &Call, operands: Vec<Local>, ty: &Type) -> Result<Local> {
        let name = call.operator().name;
        let worker = self.host.worker().ok_or_else(|| needs_workers(&format!("R.{name}")))?;
        let operands: Vec<Local> = operands.into_iter().map(missing::to_none).collect();
        Ok(missing::from_none(collectives::run(worker, call, &operands)?, ty))
    }

    /// New outputs, after `fill` has been given the inputs, them, and any further sizes.
    fn filled(
        &self,
        frame: &Frame,
        mut operands: Vec<Local>,
        fill: &dyn Fn(&[Local]) -> Result<(), Fault>,
    ) -> Result<Local, Fault> {
        let ty = frame.step().source.ty();
        let home = self.vm.devices.gather(&mut operands, ty)?;
        let mut operands = operands.into_iter();
        let mut args = match operands.next() {
            Some(Local::Tuple(inputs)) => inputs,
            lone => lone.into_iter().collect(),
        };
        for arg in &mut args {
            if let Local::Tensor(tensor) = arg {
                *tensor = tensor.contiguous()?.with_device(tensor.device());
            }
        }
        let Some(outputs) = self.outputs(frame, ty, home)? else {
            return Ok(frame.without_size(ty.extents())?);
        };
        outputs.visit_tensors(&mut |output| args.push(Local::Tensor(output.clone())));
        if let Some(Local::Shape(sizes)) = operands.next() {
            args.extend(sizes.into_iter().map(Local::Int));
        }
        fill(&args)?;
        Ok(outputs)
    }

    /// `None` if a size is missing.
    fn outputs(&self, frame: &Frame, ty: &Type, home: Device) -> Result<Option<Local>> {
        match ty {
            Type::Tuple(tuple) => {
                let fields = tuple.fields().iter().map(|field| self.outputs(frame, field, home));
                Ok(fields.collect::<Result<Option<_>>>()?.map(Local::Tuple))
            }
            Type::Tensor(tensor) => (frame.sizes.shape(ty)?)
                .map(|shape| self.vm.devices.allocate(tensor, &shape, home).map(Local::Tensor))
                .transpose(),
            _ => Err(Error::wrong_type(format!("an output must be an R.Tensor, not {ty}"))),
        }
    }
}
