//! The emulated controller's sockets and clock.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::controller::{Controller, Plant, TICK_S};
use super::rtde::{self, Packet, Packets, Recipe};
use super::{DASHBOARD_PORTS_BELOW, PROGRAM, fields};
use crate::emulation::{self, Emulation, Kind};

const FAULTS: [Kind; 6] = [Kind::Loss, Kind::Delay, Kind::Stall, Kind::ProtectiveStop, Kind::InUse, Kind::Restart];
const POLYSCOPE: [u32; 4] = [5, 12, 4, 0];
/// In lockstep, the clock waits this long for a client's answer.
const LOCKSTEP: Duration = Duration::from_secs(5);

struct Peer {
    stream: TcpStream,
    /// The names, their recipe, and the ticks from one packet to the next.
    outputs: Option<(Vec<String>, Recipe, u64)>,
    inputs: Vec<(Vec<String>, Recipe)>,
    is_started: bool,
    /// Whether it has yet to answer the latest state with inputs.
    owes: bool,
}

struct Server<P> {
    plant: P,
    state: Mutex<(Controller, BTreeMap<u64, Peer>)>,
    answered: Condvar,
}

/// Runs until the process ends. With `lockstep`, the clock waits for a client that is late.
pub fn serve(address: SocketAddr, flags: &Emulation, lockstep: bool, plant: impl Plant) -> Result<()> {
    let mut controller = Controller::new(&plant, Default::default());
    flags.faults.iter().try_for_each(|&fault| controller.faults.add(fault, &FAULTS))?;
    let others = [emulation::side_door(address), emulation::beside(address, DASHBOARD_PORTS_BELOW)];
    // RTDE's port opens last, so that whoever finds it open finds the others too.
    let (scripts, dashboard, rtde) =
        (emulation::listen(others[0])?, emulation::listen(others[1])?, emulation::listen(address)?);
    let server = Server { plant, state: Mutex::new((controller, BTreeMap::new())), answered: Condvar::new() };
    thread::scope(|scope| {
        accept(scope, &rtde, |stream, number| server.rtde(stream, number));
        accept(scope, &dashboard, |stream, _| server.dashboard(stream));
        accept(scope, &scripts, |stream, _| server.script(stream));
        server.clock(flags.speed, lockstep)
    })
}

fn accept<'s>(
    scope: &'s Scope<'s, '_>,
    listener: &'s TcpListener,
    talk: impl Fn(TcpStream, u64) -> Result<()> + Copy + Send + 's,
) {
    scope.spawn(move || {
        listener
            .incoming()
            .flatten()
            .zip(0..)
            .for_each(|(stream, number)| drop(scope.spawn(move || talk(stream, number))))
    });
}

impl<P: Plant> Server<P> {
    fn state(&self) -> MutexGuard<'_, (Controller, BTreeMap<u64, Peer>)> {
        self.state.lock().expect("no holder panics")
    }

    /// A fast clock never outruns a client: it waits for its answer, but no longer than a real controller would.
    fn clock(&self, speed: f64, lockstep: bool) -> ! {
        const TICKS: u32 = 4;
        let (period, mut due) = (Duration::from_secs_f64(TICK_S) * TICKS, Instant::now());
        loop {
            let mut state = self.state();
            let (controller, peers) = &mut *state;
            if controller.strike() {
                peers.values().for_each(|peer| drop(peer.stream.shutdown(Shutdown::Both)));
            }
            let [is_down, is_late] = [Kind::Loss, Kind::Delay].map(|kind| controller.faults.lasts(kind));
            for _ in 0..TICKS {
                controller.tick(&self.plant);
                peers.values_mut().filter(|_| !is_down).for_each(|peer| self.publish(controller, peer));
            }
            let (began, pace) = (Instant::now(), if controller.is_moving() { speed } else { speed.min(1.0) });
            let patience = if lockstep && !is_down && !is_late { LOCKSTEP } else { period.div_f64(speed.min(1.0)) };
            drop(self.answered.wait_timeout_while(state, patience, |(_, peers)| peers.values().any(|peer| peer.owes)));
            due = (due + period.div_f64(pace)).max(began).min(began + Duration::from_secs(1));
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
    }

    fn publish(&self, controller: &Controller, peer: &mut Peer) {
        let Some((names, recipe, _)) =
            peer.outputs.as_ref().filter(|outputs| peer.is_started && controller.ticks.is_multiple_of(outputs.2))
        else {
            return;
        };
        let values = names
            .iter()
            .zip(recipe.counts())
            .flat_map(|(name, count)| controller.output(name, &self.plant).into_iter().take(count));
        // As the real one does, it drops a client that has stopped reading.
        if peer.stream.write_all(&recipe.encode(values).encode()).is_err() {
            let _ = peer.stream.shutdown(Shutdown::Both);
        }
        peer.owes = controller.is_playing && !peer.inputs.is_empty();
    }

    fn rtde(&self, mut stream: TcpStream, number: u64) -> Result<()> {
        stream.set_nodelay(true).and(stream.set_write_timeout(Some(Duration::from_millis(50))))?;
        let (peer, mut packets) = (
            Peer { stream: stream.try_clone()?, outputs: None, inputs: Vec::new(), is_started: false, owes: false },
            Packets::default(),
        );
        self.state().1.insert(number, peer);
        while let Ok(packet) = packets.read(&mut stream) {
            // TCP delivers what a broken link has held up, once it is back.
            while [Kind::Loss, Kind::Delay, Kind::Restart].iter().any(|&kind| self.state().0.faults.lasts(kind)) {
                thread::sleep(Duration::from_millis(5));
            }
            let (controller, peers) = &mut *self.state();
            if let Some(payload) = reply(controller, peers, number, &packet) {
                let _ = stream.write_all(&Packet::new(packet.kind, payload).encode());
            }
            self.answered.notify_one();
        }
        self.state().1.remove(&number);
        self.answered.notify_one();
        Ok(())
    }

    fn dashboard(&self, stream: TcpStream) -> Result<()> {
        (&stream).write_all(b"Connected: Universal Robots Dashboard Server\n")?;
        for question in BufReader::new((&stream).take(1 << 20)).lines() {
            let answer = self.state().0.dashboard(question?.trim());
            (&stream).write_all(format!("{answer}\n").as_bytes())?;
        }
        Ok(())
    }

    fn script(&self, stream: TcpStream) -> Result<()> {
        let Some((mut text, rest)) = emulation::answer(stream, |request| self.answer(request))? else { return Ok(()) };
        rest.take(PROGRAM.len().saturating_sub(text.len()) as u64).read_to_string(&mut text)?;
        if text == PROGRAM {
            self.state().0.start_program();
        }
        Ok(())
    }

    fn answer(&self, request: &str) -> Result<Vec<u8>> {
        let mut state = self.state();
        let (joints, step) = (state.0.joints, state.0.step);
        match request.split_once(' ').unwrap_or((request, "")) {
            ("truth", _) => return Ok(format!("{}\n", state.0.tell()).into_bytes()),
            ("fault", fault) => state.0.faults.add(fault.parse().map_err(|why| anyhow!("{why}"))?, &FAULTS)?,
            ("reset", _) => state.0 = Controller::new(&self.plant, state.0.truth),
            _ => {
                drop(state);
                return self.plant.answer(request, &joints, step);
            }
        }
        Ok(Vec::new())
    }
}

/// The payload of the answer to a packet, if it has one.
fn reply(
    controller: &mut Controller,
    peers: &mut BTreeMap<u64, Peer>,
    number: u64,
    Packet { kind, payload }: &Packet,
) -> Option<Vec<u8>> {
    // One client's list ends with a comma.
    let names = |bytes: &[u8]| Vec::from_iter(String::from_utf8_lossy(bytes).split_terminator(',').map(str::to_owned));
    let set_up = |id: usize, names: &[String], kind_of: &dyn Fn(&str) -> Option<&'static str>| {
        let types = Vec::from_iter(names.iter().map(|name| kind_of(name).unwrap_or("NOT_FOUND"))).join(",");
        let recipe =
            Recipe::parse(&[&[id as u8], types.as_bytes()].concat(), &Vec::from_iter(names.iter().map(String::as_str)))
                .ok();
        ([&[recipe.as_ref().map_or(0, |recipe| recipe.id)], types.as_bytes()].concat(), recipe)
    };
    let held: Vec<String> = if *kind == rtde::INPUTS {
        peers.values().flat_map(|peer| &peer.inputs).flat_map(|input| input.0.clone()).collect()
    } else {
        Vec::new()
    };
    let peer = peers.get_mut(&number)?;
    match *kind {
        rtde::VERSION => Some(vec![u8::from(payload[..] == [0, 2])]),
        rtde::CONTROLLER_VERSION => Some(POLYSCOPE.iter().flat_map(|part| part.to_be_bytes()).collect()),
        rtde::OUTPUTS => {
            let (&rate, list) = payload.split_first_chunk()?;
            let (answer, recipe) = set_up(1, &names(list), &fields::output_type);
            peer.outputs =
                recipe.map(|recipe| (names(list), recipe, ((500.0 / f64::from_be_bytes(rate)) as u64).clamp(1, 500)));
            Some(answer)
        }
        rtde::INPUTS => {
            let is_held = |name: &str| controller.registers_in_use || held.iter().any(|own| own == name);
            let (answer, recipe) = set_up(peer.inputs.len() + 1, &names(payload), &|name| {
                fields::input_type(name).map(|own| if is_held(name) { "IN_USE" } else { own })
            });
            peer.inputs.extend(recipe.map(|recipe| (names(payload), recipe)));
            Some(answer)
        }
        rtde::START | rtde::PAUSE => {
            peer.is_started = *kind == rtde::START && peer.outputs.is_some();
            Some(vec![u8::from(peer.is_started || *kind == rtde::PAUSE)])
        }
        rtde::DATA => {
            let (names, values) =
                peer.inputs.iter().find_map(|(names, recipe)| Some((names, recipe.decode(payload).ok()?)))?;
            controller.inputs.extend(names.iter().cloned().zip(values));
            (controller.fed, peer.owes) = (controller.ticks, false);
            None
        }
        _ => None,
    }
}
