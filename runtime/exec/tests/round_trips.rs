//! Random layouts, judged against the unsharded array.

use meshell_api::{
    AxisPlacement, DTensor, DTensorType, DType, Mesh, Placement, Session, TensorAxis, Value,
};
use meshell_exec::{DTensorExt, Layout, SessionExt};
use meshell_tensor::Tensor;
use meshell_tensor::files::{self, Checkpoint, Format};
use proptest::prelude::*;

const WORKERS: usize = 8;

thread_local! {
    static SESSION: Session = meshell_session::SessionBuilder::new(WORKERS).threads(meshell_exec::setup).unwrap();
}

/// Meshes of 1 to 3 axes over any of the workers in any order, and tensors of 0 to 3 axes that
/// are often shorter than the mesh.
fn types() -> impl Strategy<Value = DTensorType> {
    let mesh = prop::collection::vec(1..5usize, 1..4)
        .prop_filter("fits", |shape| shape.iter().product::<usize>() <= WORKERS);
    let ids = Just((0..WORKERS).collect::<Vec<_>>()).prop_shuffle();
    let choices = prop::collection::vec(0..60usize, 3);
    (prop::collection::vec(0..8usize, 0..4), mesh, ids, choices).prop_map(
        |(shape, mesh, ids, choices)| {
            placed(&shape, Mesh::with_ids(&mesh, &ids[..mesh.iter().product()]).unwrap(), &choices)
        },
    )
}

fn placed(shape: &[usize], mesh: Mesh, choices: &[usize]) -> DTensorType {
    let entries = choices[..mesh.ndim()].iter().map(|choice| match choice % (shape.len() + 2) {
        0 => AxisPlacement::Replicate,
        1 => AxisPlacement::Partial,
        axis => AxisPlacement::Shard(TensorAxis(axis - 2)),
    });
    DTensorType::new(shape, DType::Int32, mesh, Placement::new(entries.collect())).unwrap()
}

/// [`numbered`] on the workers, such that no term of a pending sum is zero.
fn in_terms(session: &Session, ty: &DTensorType) -> DTensor {
    let (local, workers) = (session.nothing().unwrap(), ty.mesh().device_ids());
    let last = workers.iter().filter_map(|&worker| ty.term(worker)).max().unwrap() as i32;
    for &worker in workers {
        let (shape, mut part) =
            contents(&numbered(ty).region(&ty.region(worker).unwrap().0).unwrap());
        let factor = if ty.term(worker) == Some(0) { 1 - 2 * last } else { 2 };
        part.iter_mut().for_each(|element| *element *= factor);
        let part = Tensor::from_slice(&part, &shape).unwrap();
        part.with_view(|view| local.debug_copy_from(worker, view)).unwrap().unwrap();
    }
    DTensor { ty: ty.clone(), local }
}

/// 1, 2, 3, ... so that every element tells where it belongs.
fn numbered(ty: &DTensorType) -> Tensor {
    let size = ty.shape().iter().product::<usize>() as i32;
    Tensor::from_slice(&(1..=size).collect::<Vec<_>>(), ty.shape()).unwrap()
}

fn layout(ty: &DTensorType) -> Layout {
    Layout { mesh: Some(ty.mesh().clone()), placement: Some(ty.placement().clone()) }
}

/// A worker's part by PyTorch's recipe: `torch.chunk` for each mesh axis, padded with empty parts.
fn chunked(whole: &Tensor, ty: &DTensorType, worker: usize) -> Option<Tensor> {
    let mut part = whole.clone();
    let steps = ty
        .mesh()
        .coordinates(worker)?
        .into_iter()
        .zip(ty.mesh().shape())
        .zip(ty.placement().axes());
    for ((at, &count), entry) in steps {
        match *entry {
            AxisPlacement::Shard(TensorAxis(axis)) => {
                let positions: Vec<usize> = (0..part.shape()[axis]).collect();
                let chunk = positions.chunks(positions.len().div_ceil(count).max(1)).nth(at);
                part = part
                    .narrow(axis, chunk.map_or(0..0, |chunk| chunk[0]..chunk[0] + chunk.len()))
                    .unwrap();
            }
            AxisPlacement::Partial if at > 0 => {
                part = Tensor::zeros(DType::Int32, part.shape()).unwrap()
            }
            _ => {}
        }
    }
    Some(part)
}

fn contents(tensor: &Tensor) -> (Vec<usize>, Vec<i32>) {
    (tensor.shape().to_vec(), tensor.to_vec().unwrap())
}

fn check(tensor: &DTensor, ty: &DTensorType) {
    let whole = numbered(ty);
    assert_eq!(&tensor.ty, ty);
    for worker in 0..WORKERS {
        let held = match tensor.local.debug_get_from_remote(worker).unwrap() {
            Value::None => None,
            other => Some(contents(&Tensor::from_array(other.try_into().unwrap()).unwrap())),
        };
        assert_eq!(
            held,
            chunked(&whole, ty, worker).as_ref().map(contents),
            "worker {worker} of {ty}"
        );
    }
    assert_eq!(contents(&tensor.gather().unwrap()), contents(&whole), "{ty}");
}

proptest! {
    #[test]
    fn each_term_of_each_element_has_one_set_of_replicas(ty in types()) {
        let (whole, mut owners) = (numbered(&ty), Vec::new());
        for group in ty.replica_groups() {
            let place = |worker: usize| (ty.region(worker).unwrap(), ty.term(worker).unwrap());
            let (region, term) = place(group[0]);
            assert!(group.iter().all(|&worker| place(worker) == (region.clone(), term)));
            owners.extend(contents(&whole.region(&region.0).unwrap()).1.into_iter().map(|element| (element, term)));
        }
        owners.sort_unstable();
        let terms: usize = ty.placement().mesh_axes(AxisPlacement::Partial).iter().map(|axis| ty.mesh().shape()[axis.0]).product();
        let due = contents(&whole).1.into_iter().flat_map(|element| (0..terms).map(move |term| (element, term)));
        assert_eq!(owners, due.collect::<Vec<_>>());
    }

    #[test]
    fn distributed_parts_join_to_the_same_tensor(ty in types()) {
        let session = SESSION.with(Session::clone);
        let tensor = session.distribute(&numbered(&ty), &layout(&ty)).unwrap();
        check(&tensor, &ty);
        check(&session.from_local(&tensor.local, &layout(&ty)).unwrap(), &ty);
    }

    #[test]
    fn redistributing_keeps_the_tensor(from in types(), other in types(), stays: bool, choices: [usize; 3]) {
        let mesh = if stays { from.mesh() } else { other.mesh() };
        let to = placed(from.shape(), mesh.clone(), &choices);
        let session = SESSION.with(Session::clone);
        let moved = meshell_exec::redistribute(&in_terms(&session, &from), &layout(&to)).unwrap();
        if to.placement().is_partial() {
            session.from_local(&moved.local, &layout(&to)).unwrap();
            assert_eq!(contents(&moved.gather().unwrap()), contents(&numbered(&to)), "{from} to {to}");
        } else {
            check(&moved, &to);
        }
    }

    #[test]
    fn loading_is_distributing(ty in types(), compressed: bool) {
        let (folder, format) = (tempfile::tempdir().unwrap(), if compressed { Format::Npz { compressed } } else { Format::Safetensors });
        let path = folder.path().join("file");
        files::save(&path, format, &[("x".to_owned(), numbered(&ty))], &mut |_| Ok(())).unwrap();
        let checkpoint = Checkpoint::open(&path).unwrap();
        check(&SESSION.with(|session| session.load(checkpoint.get("x").unwrap(), &layout(&ty))).unwrap(), &ty);
    }
}
