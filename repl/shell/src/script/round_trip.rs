//! Random modules, drawn from the table of operators, must read back from their text unchanged.

use super::program::ModuleObject;
use crate::{bindings, with_stack};
use meshell_api::{DType, Mesh, Placement};
use meshell_ir::relax::{
    Argument, Body, Expr, ExprKind, Function, FunctionBuilder, Kind, Operator, Param, Scalar, Var,
};
use meshell_ir::{
    Attr, BinaryOp, DistType, Module, PrimExpr, ScriptOptions, Shape, TensorType, Type, VDevice,
};
use meshell_lang::CapturingHost;
use meshell_lang::prelude::*;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// Names that clash with each other, with sizes and with the script's own prefixes.
const NAMES: [&str; 10] = ["x", "x_1", "lv", "gv1", "n", "R", "T", "cls", "_", "Module"];
const TEXTS: [&str; 6] = ["sum", "max", "fast", "global", "vm.builtin.append", "a\"b\\\n'é"];
const DTYPES: [DType; 5] =
    [DType::Float32, DType::Float32, DType::Float16, DType::Int64, DType::Bool];
const FLOATS: [f64; 4] = [0.5, -0.0, 1024.0, f64::NEG_INFINITY];
const PLACEMENTS: [&str; 6] = ["R", "S[0]", "S[1]", "R, R", "S[0], R", "S[1], S[0]"];

struct Author {
    random: fastrand::Rng,
    module: Module,
    meshes: Vec<Mesh>,
    visible: Vec<Expr>,
}

impl Author {
    fn new(seed: u64) -> Self {
        let meshes =
            vec![Mesh::new(&[2]).unwrap(), Mesh::new(&[2, 2]).unwrap(), Mesh::new(&[3]).unwrap()];
        let device = |kind, id, options: &[(&str, &str)]| {
            let options = options.iter().map(|&(key, value)| (key.to_owned(), value.into()));
            VDevice::new(kind, options.collect(), id, "global")
        };
        let arch = [("arch", "sm_80")];
        let tags = Attr::from_json(serde_json::json!([-3, true, 0.1, {"a": 2.0}])).unwrap();
        let module = Module {
            attrs: BTreeMap::from([("tags".into(), tags)]),
            global_infos: BTreeMap::from([("mesh".into(), meshes[..2].to_vec())]),
            vdevices: vec![
                device("cuda", 1, &[]),
                device("llvm", 0, &[]),
                device("cuda", 1, &arch),
            ],
            ..Module::default()
        };
        Self { random: fastrand::Rng::with_seed(seed), module, meshes, visible: vec![] }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn several<T>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn extent(&mut self) -> PrimExpr {
        let n = PrimExpr::var("n");
        let op = self.pick(&[BinaryOp::Add, BinaryOp::Mul, BinaryOp::FloorDiv]);
        let compound = PrimExpr::binary(op, n.clone(), PrimExpr::Int(2)).unwrap();
        self.pick(&[PrimExpr::Int(4), PrimExpr::Int(4), PrimExpr::Int(1), n, compound])
    }

    fn mesh(&mut self) -> Mesh {
        self.pick(&self.meshes.clone())
    }

    fn placement(&mut self) -> Placement {
        self.pick(&PLACEMENTS).parse().unwrap()
    }

    fn vdevice(&mut self) -> VDevice {
        self.pick(&self.module.vdevices.clone())
    }

    fn tensor_type(&mut self) -> Type {
        let shape = match self.random.u8(..8) {
            0 => self.pick(&[Shape::Unknown, Shape::Rank(2)]),
            _ => Shape::Known(self.several(3, Self::extent)),
        };
        let dtype = (self.random.u8(..8) > 0).then(|| self.pick(&DTYPES));
        let tensor = TensorType::new(shape, dtype);
        match self.random.u8(..4) {
            0 => Type::Tensor(TensorType { vdevice: Some(self.vdevice()), ..tensor }),
            1 => DistType::new(tensor.clone(), self.mesh(), self.placement())
                .map_or(Type::Tensor(tensor), Type::DTensor),
            _ => Type::Tensor(tensor),
        }
    }

    fn size(&mut self) -> Expr {
        Expr::size(PrimExpr::Int(self.random.i64(-1..3)))
    }

    fn operand(&mut self) -> Expr {
        let floats = |extents: &[i64]| {
            let shape = Shape::Known(extents.iter().copied().map(PrimExpr::Int).collect());
            Type::Tensor(TensorType::new(shape, Some(DType::Float32)))
        };
        match self.random.u8(..20) {
            0 => Expr::constant(Scalar::Float(self.pick(&FLOATS)), floats(&[])).unwrap(),
            1 => Expr::array(FLOATS.map(Scalar::Float).into(), floats(&[4, 1])).unwrap(),
            2 | 3 => self.size(),
            4..=6 => Expr::tuple(vec![self.size()]).unwrap(),
            7 => Expr::tuple(self.several(2, Self::operand)).unwrap(),
            8 => Expr::shape(self.several(2, Self::extent)),
            9 => self.pick(&[Expr::null(), Expr::dtype(DType::Int8), Expr::string(TEXTS[5])]),
            _ => self.pick(&self.visible.clone()),
        }
    }

    fn argument(&mut self, operator: &Operator, param: &Param) -> Argument {
        if let Some(default) = param.default.filter(|_| self.random.bool()) {
            return default();
        }
        match param.kind {
            Kind::Operand if param.name == "func" && operator.name.contains("call_tir") => {
                Argument::Expr(Expr::global("kernel", Type::Any))
            }
            Kind::Operand => Argument::Expr(self.operand()),
            Kind::Tuple => Argument::Expr(Expr::tuple(self.several(2, Self::operand)).unwrap()),
            Kind::Shape => Argument::Expr(Expr::shape(self.several(3, Self::extent))),
            Kind::Rest => Argument::Exprs(self.several(3, Self::operand)),
            Kind::Int | Kind::Cuts => Argument::Int(self.random.i64(-1..3)),
            Kind::Axes => Argument::Ints(self.several(2, |this| this.random.i64(-1..2))),
            Kind::Float => Argument::Float(self.pick(&[1e-5, 0.1, 3.0, 1e300])),
            Kind::Bool => Argument::Bool(self.random.bool()),
            Kind::Str => Argument::Str(self.pick(&TEXTS).to_owned()),
            Kind::DType => Argument::DType(self.pick(&DTYPES)),
            Kind::Mesh => Argument::Mesh(self.mesh()),
            Kind::Placement => Argument::Placement(self.placement()),
            Kind::VDevice => Argument::VDevice(self.vdevice()),
            Kind::Device => Argument::Device(self.random.i64(1..3), self.random.i64(0..2)),
            Kind::Types | Kind::Outputs => {
                Argument::Types((0..self.random.u8(1..3)).map(|_| self.tensor_type()).collect())
            }
        }
    }

    /// A call that its type rule accepts, if some tries find one.
    fn call(&mut self, operator: &'static Operator) -> Option<Expr> {
        (0..300).find_map(|attempt| {
            // Several operands seldom agree by chance, so the later tries repeat one.
            let same = (attempt >= 150).then(|| self.operand());
            let arguments = operator.params.iter().map(|param| match (&same, param.kind) {
                (Some(same), Kind::Operand) if param.default.is_none() && param.name != "func" => {
                    Argument::Expr(same.clone())
                }
                _ => self.argument(operator, param),
            });
            operator.call(arguments.collect()).ok()
        })
    }

    fn value(&mut self) -> Option<Expr> {
        match self.random.u8(..10) {
            0 => Some(self.operand()),
            1 => self.operand().item(-1).ok(),
            2 => self.operand().match_cast(self.tensor_type()).ok(),
            3 => {
                let sized = TensorType::new(Shape::Known(vec![PrimExpr::var("m")]), None);
                self.operand().match_cast(Type::Tensor(sized)).ok()
            }
            4 => {
                let ty = self.module.functions.get("first")?.ty().unwrap();
                let Type::Callable(callable) = &ty else { return None };
                let any = |_: &Type| self.visible[2].clone();
                let arguments = callable.params().iter().map(any).collect();
                Expr::global("first", ty).apply(arguments).ok()
            }
            _ => {
                let place = self.random.usize(..Operator::all().len());
                self.call(&Operator::all()[place])
            }
        }
    }

    fn steps(&mut self, builder: &mut FunctionBuilder) -> Vec<Var> {
        let mut bound = Vec::new();
        for _ in 0..self.random.u8(1..6) {
            let name = self.pick(&NAMES);
            if let Some(Ok(var)) = self.value().map(|value| builder.bind(name, &value, None)) {
                self.visible.push(var.clone().into());
                bound.push(var);
            }
        }
        bound
    }

    fn dataflow(&mut self, builder: &mut FunctionBuilder) {
        let outside = self.visible.len();
        builder.begin_dataflow().unwrap();
        let mut outputs = self.steps(builder);
        outputs.retain(|_| self.random.bool());
        builder.end_dataflow(&outputs).unwrap();
        self.visible.splice(outside.., outputs.into_iter().map(Expr::from));
    }

    fn branch(&mut self, builder: &mut FunctionBuilder, suffix: &str, depth: usize) -> Body {
        let outside = self.visible.len();
        builder.begin_branch().unwrap();
        self.block(builder, depth + 1);
        builder.bind("picked", &self.pick(&self.visible.clone()), None).unwrap();
        self.visible.truncate(outside);
        builder.end_branch(suffix).unwrap()
    }

    fn block(&mut self, builder: &mut FunctionBuilder, depth: usize) {
        match self.random.u8(..5) {
            0 if depth < 2 => {
                let branches = ["_then", "_else"].map(|suffix| self.branch(builder, suffix, depth));
                let var = builder.bind_if("picked", self.visible[1].clone(), branches).unwrap();
                self.visible.push(var.into());
            }
            1 | 2 => self.dataflow(builder),
            _ => drop(self.steps(builder)),
        }
    }

    fn function(&mut self, name: &str) -> Function {
        let tensor =
            |extents, dtype| Type::Tensor(TensorType::new(Shape::Known(extents), Some(dtype)));
        let mut types = vec![
            tensor(vec![PrimExpr::var("n"), PrimExpr::Int(4)], DType::Float32),
            tensor(vec![], DType::Bool),
            Type::Any,
            tensor(vec![PrimExpr::Int(4)], DType::Float32),
        ];
        types.extend(self.several(5, Self::tensor_type));
        let params: Vec<Var> =
            types.into_iter().map(|ty| Var::new(self.pick(&NAMES), ty)).collect();
        self.visible = params.iter().cloned().map(Expr::from).collect();
        let mut builder = FunctionBuilder::new(params, self.random.bool()).unwrap();
        (0..3).for_each(|_| self.block(&mut builder, 0));
        let mut function = builder.finish(name, &self.operand(), None).unwrap();
        function.global_symbol.take_if(|_| self.random.bool());
        function
    }
}

/// What equal functions share, found without the printer: each call, with its type and attributes.
fn calls(function: &Function) -> Vec<(&'static str, &Type, Vec<&Argument>)> {
    let mut calls = Vec::new();
    function.body.visit(&mut |expr| {
        if let ExprKind::Call(call) = expr.kind() {
            let attributes = call.arguments().map(|(_, argument)| argument);
            let attributes =
                attributes.filter(|it| !matches!(it, Argument::Expr(_) | Argument::Exprs(_)));
            calls.push((call.operator().name, expr.ty(), attributes.collect()));
        }
    });
    calls
}

fn parse(interp: &Interp, text: &str) -> Module {
    let script = interp.import("tvm.script").unwrap();
    match interp.call_method(&script, "from_source", &[text.into()]) {
        Ok(module) => module.cast::<ModuleObject>().unwrap().0.borrow().clone(),
        Err(error) => panic!("{text}\n{error:?}"),
    }
}

#[test]
fn random_modules_read_back_equal() {
    const KERNEL: &str = "
@I.ir_module
class Module:
    @T.prim_func
    def kernel(x: T.Buffer((1,), 'int32')):
        x[0] = 0";
    with_stack(|| {
        let interp = Interp::new(Rc::new(CapturingHost::default()));
        interp.set_state(Rc::new(meshell_api::Interrupt::new()));
        bindings::install(&interp);
        let kernels = parse(&interp, KERNEL).prim_funcs;
        let mut unseen: HashSet<_> = Operator::all().iter().map(|operator| operator.name).collect();
        for seed in 0..3000 {
            if seed >= 150 && unseen.is_empty() {
                break;
            }
            let mut author = Author::new(seed);
            author.module.prim_funcs = kernels.clone();
            for name in ["first", "second"] {
                let function = Arc::new(author.function(name));
                author.module.functions.insert(name.to_owned(), function);
            }
            let options = ScriptOptions { show_all_ty: seed % 2 == 0, ..ScriptOptions::default() };
            let (module, text) = (&author.module, author.module.script(&options));
            let again = parse(&interp, &text);
            assert_eq!(module.difference(&again), None, "seed {seed}:\n{text}");
            assert_eq!((&module.vdevices, &module.attrs), (&again.vdevices, &again.attrs));
            for (ours, theirs) in module.functions.values().zip(again.functions.values()) {
                assert_eq!(ours.ty().unwrap(), theirs.ty().unwrap(), "seed {seed}:\n{text}");
                assert_eq!(calls(ours), calls(theirs), "seed {seed}:\n{text}");
                unseen = &unseen - &calls(ours).iter().map(|(name, ..)| *name).collect();
            }
        }
        assert!(unseen.is_empty(), "no module called {unseen:?}");
    });
}
