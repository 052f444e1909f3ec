//! `%gpus`: what NVML says of each GPU, and who is on it.

use super::attributes::bus_id;
use super::prompt::Hidden;
use crate::{Column, Role, Table, View, views};
use meshell_api::{Device, Error, Result, Session, Transport, Value};
use meshell_cuda::nvml::{self, Gpu, Survey};
use meshell_lang::Interp;
use meshell_session::{Local, Worker, group_workers};
use std::cell::RefCell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::Duration;

const BUS_ID: &str = "meshell.bus_id";
const POLL: Duration = Duration::from_millis(10);

/// A PCI domain, bus and device. CUDA and NVML agree on it, as they need not on an index.
type Bus = [u32; 3];

/// Where each worker of each session is, as found when it chose its device.
#[derive(Default)]
struct Places(RefCell<Vec<OfSession>>);

type OfSession = (Weak<dyn Transport>, Vec<Option<Bus>>);

pub fn register(worker: &Worker) {
    worker.register(BUS_ID, 0, |worker, _| match worker.device() {
        Device::Cuda(gpu) => bus_id(gpu).map(Local::Str),
        Device::Cpu(_) => Ok(Local::None),
    });
}

/// Reads an id such as `0000:3B:00.0`.
fn parse_bus(id: &str) -> Option<Bus> {
    let mut numbers = id.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// Asks the workers where they are, so that `%gpus` never has to wait for them.
pub fn note_places(interp: &Interp, session: &Session) -> Result<()> {
    let bus = |answer: Result<Value>| parse_bus(&String::try_from(answer.ok()?).ok()?);
    let buses = session.query_all(BUS_ID, &[])?.into_iter().map(bus).collect();
    let (state, transport) = (interp.state::<Places>(), Arc::downgrade(session.transport()));
    let mut places = state.0.borrow_mut();
    places.retain(|(of, _)| of.strong_count() > 0 && !of.ptr_eq(&transport));
    places.push((transport, buses));
    Ok(())
}

/// Who is on which GPU. `sessions` are the open ones, with their names.
fn users(interp: &Interp, sessions: &[(String, Session)]) -> Vec<(Bus, String)> {
    let (mut users, state) = (vec![], interp.state::<Places>());
    for (name, session) in sessions {
        let (places, transport) = (state.0.borrow(), Arc::downgrade(session.transport()));
        let buses = places.iter().filter(|(of, _)| of.ptr_eq(&transport)).flat_map(|it| &it.1);
        let workers = session.status().into_iter().zip(buses);
        let placed = workers.filter_map(|(it, bus)| Some((it.worker, ((*bus)?, it.device))));
        users.extend(group_workers(placed).into_iter().map(|(workers, (bus, device))| {
            (bus, format!("{name} {} ({device})", views::ids(&workers)))
        }));
    }
    if let Some(process) = interp.try_state::<Hidden>().and_then(|hidden| hidden.running()) {
        let user =
            |(gpu, id): (&u32, &String)| Some((parse_bus(id)?, format!("prompt (cuda:{gpu})")));
        users.extend(process.opened.borrow().iter().filter_map(user));
    }
    users
}

/// The view of `%gpus`.
pub fn show(interp: &Interp, sessions: &[(String, Session)]) -> Result<View> {
    // A sick GPU can keep NVML from answering.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(nvml::survey()));
    let survey = loop {
        match receiver.recv_timeout(POLL) {
            Ok(survey) => break survey,
            Err(RecvTimeoutError::Timeout) => meshell_tensor::check_interrupt()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::runtime("NVML failed")),
        }
    };
    let view = match survey {
        Ok(survey) if survey.gpus.is_empty() => {
            View::default().paragraph("The driver finds no GPU.")
        }
        Ok(survey) => View::default().table(table(&survey, &users(interp, sessions))),
        Err(error) => View::default().paragraph(format!("No GPU is shown, because {error}.")),
    };
    Ok(view.recorded_as("..."))
}

pub fn table(survey: &Survey, users: &[(Bus, String)]) -> Table {
    let mut table = Table::new([
        Column::new("gpu"),
        Column::new("model").shortened_to(16),
        Column::new("memory").right(),
        Column::new("busy").right(),
        Column::new("temp").right(),
        Column::new("power").right(),
        Column::new("PCIe").optional(0),
        Column::new("NVLinks"),
        Column::new("workers"),
    ]);
    let gibibytes = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let watts = |milliwatts: u32| (milliwatts + 500) / 1000;
    for (index, gpu) in survey.gpus.iter().enumerate() {
        let limit = gpu.power_limit.map(|limit| format!("/{}", watts(limit))).unwrap_or_default();
        let here = users.iter().filter(|(bus, _)| Some(*bus) == gpu.bus);
        let cells = [
            Some(index.to_string()),
            gpu.trouble.clone().or_else(|| gpu.name.clone()),
            gpu.memory
                .map(|(used, all)| format!("{:.1}/{:.1} GiB", gibibytes(used), gibibytes(all))),
            gpu.utilization.map(|percent| format!("{percent}%")),
            gpu.temperature.map(|degrees| format!("{degrees}°C")),
            gpu.power.map(|power| format!("{}{limit} W", watts(power))),
            gpu.pcie.map(|(generation, lanes)| format!("{generation}.0 x{lanes}")),
            nvlinks(gpu, &survey.gpus),
            Some(here.map(|(_, user)| user.as_str()).collect::<Vec<_>>().join(", ")),
        ];
        let role = if gpu.trouble.is_some() { Role::Error } else { Role::Plain };
        table.row(role, cells.map(Option::unwrap_or_default));
    }
    table
}

/// Such as `12 to 1-3`. Links to a switch name no GPU.
fn nvlinks(gpu: &Gpu, all: &[Gpu]) -> Option<String> {
    let is_peer =
        |&other: &usize| all[other].bus.is_some() && gpu.nvlinks.contains(&all[other].bus);
    let peers: Vec<usize> = (0..all.len()).filter(is_peer).collect();
    let to = if peers.is_empty() { String::new() } else { format!(" to {}", views::ids(&peers)) };
    (!gpu.nvlinks.is_empty()).then(|| format!("{}{to}", gpu.nvlinks.len()))
}
