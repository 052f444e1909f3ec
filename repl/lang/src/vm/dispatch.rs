//! The instruction loop. The frequent instructions are here, with their fast paths.

use std::cmp::Ordering;
use std::rc::Rc;

use super::frame::{Frame, Handler, Slots};
use super::unwind::Exit;
use super::variables::unbound;
use crate::ast::ConversionFlag;
use crate::compile::{Code, Op};
use crate::ops::number::quick_binary;
use crate::{
    BinaryOp, Definition, Dict, Exception, Function, Interp, List, Result, Set, Value, exc, format,
    limits,
};

#[inline(always)]
fn quick_order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.partial_cmp(right)),
        (Value::Float(left), Value::Float(right)) => Some(left.partial_cmp(right)),
        _ => None,
    }
}

impl Interp {
    pub(super) fn dispatch<const WATCHED: bool>(
        &self,
        frame: &mut Frame,
        handling_base: usize,
    ) -> Result<Exit> {
        let code = frame.code.clone();
        let tables = &code.tables;
        let mut pc = frame.pc;
        let mut started = None;
        loop {
            if WATCHED && let Some(started) = started.take() {
                self.after_op(frame, started)?;
            }
            self.machine.pc.set(pc);
            if WATCHED {
                started = self.before_op(frame, pc)?;
            }
            let op = tables.ops[pc];
            pc += 1;
            let slots = &mut *frame.slots;
            match op {
                Op::Constant(index) => slots.push(tables.constants[index as usize].clone()),
                Op::Pop => {
                    slots.pop();
                    self.close_abandoned()?;
                }
                Op::Copy(depth) => slots.push(slots.peek(depth).clone()),
                Op::Swap(depth) => {
                    let top = slots.stack.len() - 1;
                    slots.stack.swap(top, top - depth as usize);
                }
                Op::LoadLocal(slot) => match &slots.locals[slot as usize] {
                    Some(value) => slots.stack.push(value.clone()),
                    None => return Err(unbound(&tables.locals[slot as usize])),
                },
                Op::StoreLocal(slot) => slots.locals[slot as usize] = Some(slots.pop()),
                Op::LoadCell(index) => {
                    let value = slots.cells[index as usize].borrow().clone();
                    slots.push(value.ok_or_else(|| code.unbound_cell(index))?);
                }
                Op::StoreCell(index) => {
                    let value = slots.pop();
                    slots.cells[index as usize].replace(Some(value));
                }
                Op::LoadName(name) if frame.namespace.is_some() => {
                    let value = self.load_name(frame, &tables.names[name as usize])?;
                    frame.slots.push(value);
                }
                Op::LoadGlobal(name) | Op::LoadName(name) => {
                    let name = &tables.names[name as usize];
                    let value = match frame.globals.get_hinted(&name.text, &name.hint) {
                        Some(value) => value,
                        None => self.load_builtin(frame, name)?,
                    };
                    frame.slots.push(value);
                }
                Op::StoreGlobal(name) | Op::StoreName(name) => {
                    let name = &tables.names[name as usize];
                    let namespace =
                        frame.namespace.as_ref().filter(|_| matches!(op, Op::StoreName(_)));
                    namespace.unwrap_or(&frame.globals).set_hinted(
                        &name.text,
                        &name.hint,
                        slots.pop(),
                    );
                }
                Op::LoadAttr(name) => {
                    slots.replace(1, self.load_attr(slots.peek(0), &tables.names[name as usize])?)
                }
                Op::StoreAttr(name) => {
                    let (target, value) = (slots.pop(), slots.pop());
                    self.store_attr(&target, &tables.names[name as usize], value)?;
                }
                Op::LoadItem => slots.replace(2, self.get_item(slots.peek(1), slots.peek(0))?),
                Op::StoreItem => {
                    let (index, container) = (slots.pop(), slots.pop());
                    self.set_item(&container, &index, slots.pop())?;
                }
                Op::Binary(operator) | Op::InPlace(operator) => {
                    let (left, right) = (slots.peek(1), slots.peek(0));
                    let result = match (quick_binary(operator, left, right), op, left, right) {
                        (Some(result), ..) => result,
                        (_, Op::InPlace(BinaryOp::Add), Value::Str(_), Value::Str(_)) => {
                            append_text(frame, tables.ops[pc])?;
                            continue;
                        }
                        (_, Op::InPlace(_), ..) => self.in_place(operator, left, right)?,
                        _ => self.binary(operator, left, right)?,
                    };
                    slots.replace(2, result);
                }
                Op::Unary(operator) => slots.replace(1, self.unary(operator, slots.peek(0))?),
                Op::Compare(operator) => {
                    let (left, right) = (slots.peek(1), slots.peek(0));
                    let result = match quick_order(left, right) {
                        Some(order) => Value::Bool(operator.holds(order)),
                        None => self.compare(operator, left, right)?,
                    };
                    slots.replace(2, result);
                }
                Op::Not => slots.replace(1, Value::Bool(!self.truth(slots.peek(0))?)),
                Op::Is => slots.replace(2, Value::Bool(slots.peek(1).is(slots.peek(0)))),
                Op::In => {
                    slots.replace(2, Value::Bool(self.contains(slots.peek(0), slots.peek(1))?))
                }
                Op::Jump(target) => pc = target as usize,
                Op::Loop(target) => {
                    self.check_interrupt()?;
                    pc = target as usize;
                }
                Op::JumpIf(wanted, target) => {
                    if self.truth(&slots.pop())? == wanted {
                        pc = target as usize;
                    }
                }
                Op::JumpOrPop(wanted, target) => match self.truth(slots.peek(0))? == wanted {
                    true => pc = target as usize,
                    false => _ = slots.pop(),
                },
                Op::ForIter(target) => match self.advance(slots.peek(0))? {
                    Some(item) => slots.push(item),
                    None => {
                        slots.pop();
                        pc = target as usize;
                    }
                },
                Op::Call(site) => self.call_at(slots, &tables.calls[site as usize])?,
                Op::LoadMethod(name) => self.load_method(slots, &tables.names[name as usize])?,
                Op::CallMethod(site) => self.call_method_at(slots, tables, site)?,
                Op::Append(depth) => self.append(slots, depth)?,
                Op::Unpack(count) => self.unpack_onto(slots, count as usize)?,
                Op::Return => return Ok(Exit::Returned(slots.pop())),
                Op::Yield => {
                    frame.pc = pc;
                    return Ok(Exit::Yielded(slots.pop()));
                }
                Op::YieldFrom => {
                    if let Some(item) = self.delegate(slots)? {
                        frame.pc = pc;
                        return Ok(Exit::Yielded(item));
                    }
                }
                Op::PushHandler(target) => slots.handlers.push(Handler {
                    target: target as usize,
                    stack_len: slots.stack.len(),
                    handling_len: self.machine.handling.borrow().len() - handling_base,
                }),
                Op::OfferSyntax { definition, done } => {
                    if self.offer_syntax(frame, definition)? {
                        pc = done as usize;
                    }
                }
                _ => self.step(frame, &code, op)?,
            }
        }
    }

    /// The rarer instructions, kept apart so that the loop's own stack frame stays small.
    #[inline(never)]
    fn step(&self, frame: &mut Frame, code: &Code, op: Op) -> Result<()> {
        let (tables, slots) = (&code.tables, &mut *frame.slots);
        let name = |index: u32| &tables.names[index as usize].text;
        match op {
            Op::DeleteLocal(_) | Op::DeleteCell(_) | Op::DeleteGlobal(_) | Op::DeleteName(_) => {
                frame.delete_variable(op)?;
                self.close_abandoned()?;
            }
            Op::DeleteAttr(index) => self.del_attr(&slots.pop(), name(index))?,
            Op::DeleteItem => {
                let index = slots.pop();
                self.del_item(&slots.pop(), &index)?;
            }
            Op::GetIter => slots.replace(1, self.iter(slots.peek(0))?),
            Op::BuildTuple(count) => {
                let tuple = Value::Tuple(slots.pop_many(count).collect());
                slots.push(tuple);
            }
            Op::BuildList(count) => {
                let list = List::new(slots.pop_many(count).collect());
                slots.push(Value::List(Rc::new(list)));
            }
            Op::BuildSet => slots.push(Set::new().into()),
            Op::BuildDict => slots.push(Dict::new().into()),
            Op::BuildSlice => {
                let (step, stop, start) = (slots.pop(), slots.pop(), slots.pop());
                slots.push(Value::slice(start, stop, step));
            }
            Op::BuildString(count) => join_text(slots, count)?,
            Op::Insert(depth) => self.insert(slots, depth)?,
            Op::Extend => self.extend(slots)?,
            Op::MergeKeywords => self.merge_keywords(slots)?,
            Op::ListToTuple => slots.replace(1, Value::Tuple(self.collect(slots.peek(0))?.into())),
            Op::UnpackStarred { before, after } => {
                self.unpack_starred(slots, before as usize, after as usize)?
            }
            Op::Convert(conversion) => {
                slots.replace(1, self.convert(slots.peek(0), conversion)?.into())
            }
            Op::Format { has_spec } => {
                let spec = if has_spec { slots.pop() } else { Value::None };
                if has_spec || !matches!(slots.peek(0), Value::Str(_)) {
                    slots.replace(
                        1,
                        self.format(slots.peek(0), spec.as_str().unwrap_or(""))?.into(),
                    );
                }
            }
            Op::CallSpread => {
                let (keywords, positional) =
                    (self.pop_keywords(slots)?, self.collect(&slots.pop())?);
                slots.replace(1, self.call_with_keywords(slots.peek(0), &positional, &keywords)?);
            }
            Op::BeginIndexedCall(site) => self.begin_indexed_call(slots, tables, site)?,
            Op::FinishIndexedCall(site) => self.finish_indexed_call(slots, tables, site)?,
            Op::MakeFunction(index) => {
                let code = tables.children[index as usize].clone();
                let defaults =
                    slots.pop_many(code.tables.parameters.defaulted.len() as u32).collect();
                let closure =
                    code.tables.captures.iter().map(|&cell| slots.cells[cell].clone()).collect();
                let (globals, attrs) = (frame.globals.clone(), Rc::default());
                slots.push(Value::Function(Rc::new(Function {
                    code,
                    globals,
                    defaults,
                    closure,
                    attrs,
                })));
                self.suspect(slots.peek(0))?;
            }
            Op::MakeClass => {
                let (keywords, bases) = (self.pop_keywords(slots)?, self.collect(&slots.pop())?);
                if let Value::Function(body) = slots.pop() {
                    slots.push(self.define_class(&body, &bases, &keywords)?);
                }
            }
            Op::PopHandler => _ = slots.handlers.pop(),
            Op::Settle => self.host().settle(self)?,
            Op::MatchException => slots.replace(1, self.exception_matches(slots.peek(0))?.into()),
            Op::LoadException => slots.push(self.active_exception()?.into()),
            Op::EndHandling => _ = self.machine.handling.borrow_mut().pop(),
            Op::Raise { has_cause } => {
                let cause = has_cause.then(|| slots.pop());
                return Err(self.raise(&slots.pop(), cause)?);
            }
            Op::Reraise => return Err(self.active_exception()?),
            Op::FailAssertion { has_message } => {
                let args = slots.pop_many(has_message.into()).collect();
                return Err(Exception::with_args(&exc::ASSERTION_ERROR, args));
            }
            Op::EnterWith => slots.push(self.enter(slots.peek(0))?),
            Op::ExitWith { failed: false } => _ = self.exit(&slots.pop(), None)?,
            Op::ExitWith { failed: true } => {
                slots.replace(1, self.exit(slots.peek(0), Some(&self.active_exception()?))?.into());
            }
            Op::Import { name: index, level } => {
                slots.push(self.import_relative(&frame.globals, name(index), level)?)
            }
            Op::ImportFrom(index) => slots.push(self.import_from(slots.peek(0), name(index))?),
            Op::ImportStar => {
                self.import_star(slots.peek(0), frame.namespace.as_ref().unwrap_or(&frame.globals))?
            }
            Op::PublishLocals(shown) => {
                self.publish_locals(shown.then(|| frame.locals()).flatten())
            }
            Op::Escape(kind, text) => slots.push(self.host().escape(self, kind, name(text))?),
            Op::Display => match slots.pop() {
                Value::None => {}
                value => self.host().display(self, &value)?,
            },
            Op::MatchSequence { count, starred } => {
                slots.replace(1, self.match_sequence(slots.peek(0), count as usize, starred)?)
            }
            Op::MatchMapping => slots.replace(2, self.match_mapping(slots.peek(1), slots.peek(0))?),
            Op::MatchClass(site) => slots.replace(
                2,
                self.match_class(slots.peek(1), slots.peek(0), &tables.calls[site as usize])?,
            ),
            _ => unreachable!("`dispatch` runs {op:?}"),
        }
        Ok(())
    }

    fn convert(&self, value: &Value, conversion: ConversionFlag) -> Result<String> {
        match conversion {
            ConversionFlag::Repr => self.repr(value),
            ConversionFlag::Ascii => Ok(format::escape_non_ascii(&self.repr(value)?)),
            ConversionFlag::Str | ConversionFlag::None => self.str(value),
        }
    }

    #[inline(never)]
    fn offer_syntax(&self, frame: &mut Frame, definition: u32) -> Result<bool> {
        let Value::Object(decorator) = frame.slots.peek(0) else { return Ok(false) };
        if !decorator.takes_syntax() {
            return Ok(false);
        }
        let result =
            decorator.decorate_syntax(self, &Definition::new(frame, definition as usize))?;
        frame.slots.replace(1, result);
        Ok(true)
    }
}

/// `text += suffix`. The variable that `store` is about to overwrite lets go first, so that text
/// which nothing else holds grows in place and a loop of these is not quadratic.
#[inline(never)]
fn append_text(frame: &mut Frame, store: Op) -> Result<()> {
    let (Value::Str(suffix), Value::Str(mut text)) = (frame.slots.pop(), frame.slots.pop()) else {
        unreachable!("the caller saw two strings");
    };
    limits::check_bytes(text.len() + suffix.len())?;
    match store {
        Op::StoreLocal(slot) => frame.slots.locals[slot as usize] = None,
        Op::StoreName(name) if frame.namespace.is_none() => {
            let name = &frame.code.tables.names[name as usize];
            frame.globals.set_hinted(&name.text, &name.hint, Value::None);
        }
        _ => {}
    }
    text.append(&suffix);
    frame.slots.push(text.into());
    Ok(())
}

fn join_text(slots: &mut Slots, count: u32) -> Result<()> {
    if count != 1 {
        let pieces =
            slots.stack[slots.stack.len() - count as usize..].iter().filter_map(Value::as_str);
        limits::check_bytes(pieces.clone().map(str::len).sum())?;
        let text: String = pieces.collect();
        slots.replace(count as usize, text.into());
    }
    Ok(())
}
