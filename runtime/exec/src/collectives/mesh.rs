//! The operators that name a mesh, whose device ids are worker ids.

use super::{held, reduction, refusal, reshard};
use meshell_api::{Among, DTensorType, DType, Error, Mesh, Placement, Result};
use meshell_ir::relax::{Argument, Call};
use meshell_ir::{Shape, Type};
use meshell_session::{Args, Collective, Local, Worker};
use meshell_tensor::Tensor;

/// The dtype and the shape of a whole tensor.
type Form = (DType, Vec<usize>);

fn mesh<'a>(worker: &Worker, call: &'a Call, name: &str) -> Result<&'a Mesh> {
    let Argument::Mesh(mesh) = call.get(name) else {
        return Err(refusal(call, format!("{name} must be a mesh")));
    };
    mesh.check_fits(worker.world_size()).map(|()| mesh)
}

fn placement<'a>(call: &'a Call, name: &str) -> Result<&'a Placement> {
    match call.get(name) {
        Argument::Placement(placement) => Ok(placement),
        _ => Err(refusal(call, format!("{name} must be a placement"))),
    }
}

fn has(mesh: &Mesh, worker: &Worker) -> bool {
    mesh.device_ids().contains(&worker.rank())
}

pub(super) fn allreduce(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let mesh = mesh(worker, call, "device_mesh")?;
    let Argument::Ints(axes) = call.get("mesh_axes") else {
        return Err(refusal(call, "mesh_axes must be a list of axes"));
    };
    if !has(mesh, worker) {
        return Ok(Local::None);
    }
    let axes = axes.iter().map(|&axis| mesh.axis(axis)).collect::<Result<Vec<_>>>()?;
    let (collective, among) =
        (Collective::AllReduce(reduction(call)?), Among::Sets(mesh.groups_spanning(&axes)));
    worker.collective(collective, &among, Some(args.tensor(0, "x")?), None).map(held)
}

pub(super) fn local_shape(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let (mesh, placement) = (mesh(worker, call, "device_mesh")?, placement(call, "placement")?);
    if !has(mesh, worker) {
        return Ok(Local::None);
    }
    let ty =
        DTensorType::new(&args.sizes(0, "shape")?, DType::UInt8, mesh.clone(), placement.clone())?;
    Ok(ty.region(worker.rank()).map_or(Local::None, |region| Local::shape(&region.shape())))
}

pub(super) fn move_shards(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let (source, target) = (mesh(worker, call, "src_mesh")?, mesh(worker, call, "device_mesh")?);
    let shard = has(source, worker).then(|| args.tensor(0, "x")).transpose()?;
    let form = shard.map(|shard| Ok::<_, Error>((shard.dtype(), args.sizes(1, "shape")?)));
    let from = (source, placement(call, "src_placement")?);
    deliver(worker, call, shard, form.transpose()?, from, target)
}

pub(super) fn shard_from_worker0(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let (first, target) = (Mesh::new(&[1])?, mesh(worker, call, "device_mesh")?);
    let whole = has(&first, worker).then(|| args.tensor(0, "x")).transpose()?;
    let form = whole.map(|whole| (whole.dtype(), whole.shape().to_vec()));
    deliver(worker, call, whole, form, (&first, &Placement::replicated(&first)), target)
}

/// Moves a tensor to `target`. The workers of `source` have its `shard` and know its `form`.
fn deliver(
    worker: &Worker,
    call: &Call,
    shard: Option<&Tensor>,
    form: Option<Form>,
    (source, source_placement): (&Mesh, &Placement),
    target: &Mesh,
) -> Result<Local> {
    let form = match written_form(call) {
        Some(written) => Some(written),
        None => announce(worker, form, source, target)?,
    };
    let Some((dtype, shape)) = form else { return Ok(Local::None) };
    let from = DTensorType::new(&shape, dtype, source.clone(), source_placement.clone())?;
    reshard(worker, shard, &from, target, placement(call, "placement")?).map(held)
}

/// The form of the tensor that `call` moves, if the program's text settles it.
fn written_form(call: &Call) -> Option<Form> {
    let Type::Tensor(tensor) = call.operands().next()?.ty() else { return None };
    let shape = match call.operands().last()?.ty() {
        Type::Shape(shape) => shape,
        _ => &tensor.shape,
    };
    settled_form(tensor.dtype, shape)
}

/// The form that a type gives, if it leaves nothing open.
pub(crate) fn settled_form(dtype: Option<DType>, shape: &Shape) -> Option<Form> {
    dtype.zip(shape.sizes())
}

/// Has the first worker of `source` tell its `form` to the workers that are only in `target`.
fn announce(
    worker: &Worker,
    form: Option<Form>,
    source: &Mesh,
    target: &Mesh,
) -> Result<Option<Form>> {
    let newcomers = target.device_ids().iter().filter(|id| !source.device_ids().contains(id));
    let members: Vec<usize> = source.device_ids()[..1].iter().chain(newcomers).copied().collect();
    if members.len() == 1 || !members.contains(&worker.rank()) {
        return Ok(form);
    }
    let words = form.map(|(dtype, shape)| {
        let code = usize::from(dtype.code());
        let words: Vec<u64> = [code].iter().chain(&shape).map(|&word| word as u64).collect();
        Tensor::from_slice(&words, &[words.len()])
    });
    let (words, among) = (words.transpose()?, Among::Sets(vec![members]));
    let told =
        worker.collective(Collective::Broadcast { root: 0 }, &among, words.as_ref(), None)?;
    let words = told.map_or(Ok(Vec::new()), |told| told.to_vec::<u64>())?;
    Ok(words.split_first().and_then(|(&code, shape)| {
        let dtype = DType::from_code(code as u8)?;
        Some((dtype, shape.iter().map(|&extent| extent as usize).collect()))
    }))
}
