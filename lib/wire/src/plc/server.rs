//! An emulated PLC. The real one's refusals are not documented, so this one refuses whatever is out of order.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::{MOST_POINTS, Message, PERIOD_S, Point, State, Status, Units};
use crate::emulation::{self, Emulation, Faults, Kind};

const FAULTS: [Kind; 7] =
    [Kind::Loss, Kind::Delay, Kind::Duplicate, Kind::Nack, Kind::Stall, Kind::Joystick, Kind::Restart];
/// In each period, a joint makes up this share of its distance from its setpoint.
const RESPONSE: f64 = 0.25;
const SETTLING_TICKS: usize = 25;
const TONGS_TICKS: usize = 100;
/// A fast clock still sends a status for every so many ticks.
const TICKS_PER_STATUS: usize = 10;

/// An answer that is yet to be worked out.
pub type Answer = Box<dyn FnOnce() -> Result<Vec<u8>> + Send>;

/// The crane behind the PLC.
pub trait Plant {
    /// Where it stands at first, and after a reset.
    fn parked(&self) -> [f64; 5];

    /// One period has passed, in which something moved. The tongs may be closing or opening.
    fn tick(&mut self, joints: [f64; 5], tongs: Option<bool>) -> Result<()>;

    /// Whether joints and speeds that were commanded are within its limits.
    fn allows(&self, joints: [f64; 5], speeds: [f64; 5]) -> bool;

    /// Adds what only it knows to `truth`.
    fn tell(&self, truth: &mut Value);

    /// The answer to any other request. It is worked out on another thread, so that statuses go on.
    fn answer(&mut self, request: &str) -> Result<Answer>;
}

/// The real PLC also sends its status five ports below its own.
pub fn status_address(address: SocketAddr) -> SocketAddr {
    emulation::beside(address, 5)
}

#[derive(Default)]
struct Plc {
    status: Status,
    joints: [f64; 5],
    setpoint: [f64; 5],
    /// The id, the length and the points so far of the trajectory that has not yet begun.
    upload: Option<(u32, usize, Vec<Point>)>,
    running: Vec<Point>,
    /// Of the motion in progress.
    ticks: usize,
    stalled: Option<usize>,
    will_refuse: bool,
    duplicates: bool,
    faults: Faults,
    /// Counts for the truth: trajectories and tong motions begun, those that were begun before, and points past a limit.
    motions: u64,
    repeats: u64,
    breaches: u64,
    latest: Option<u32>,
}

impl Plc {
    fn is_busy(&self) -> bool {
        matches!(self.status.state, State::Execute | State::End)
    }

    /// Whether it takes the command.
    fn obey(&mut self, message: Message, units: &Units, plant: &impl Plant) -> bool {
        let (is_free, is_busy) = (self.status.state == State::Hold, self.is_busy());
        match (message, &mut self.upload) {
            (Message::Stop, _) => {
                (self.upload, self.setpoint, self.status.tongs_state) = (None, self.joints, 0);
                self.running.clear();
                if self.status.state == State::Execute {
                    (self.status.state, self.ticks) = (State::End, 0);
                }
            }
            _ if std::mem::take(&mut self.will_refuse) => return false,
            (Message::Header { sequence, points }, upload) if is_free && (1..=MOST_POINTS).contains(&points.into()) => {
                *upload = Some((sequence, points.into(), Vec::new()));
            }
            (Message::Points(points), Some((_, length, all))) => {
                for point in points {
                    match usize::try_from(point.index) {
                        Ok(index) if index < all.len() => all[index] = point,
                        Ok(index) if index == all.len() && index < *length => all.push(point),
                        _ => return false,
                    }
                }
            }
            (Message::Start, Some((sequence, length, all))) if is_free && all.len() == *length => {
                let speeds = |point: &Point| Units { offsets: [0.0; 5] }.joints(point.speeds);
                self.breaches +=
                    all.iter().filter(|point| !plant.allows(units.joints(point.positions), speeds(point))).count()
                        as u64;
                self.breaches += u64::from(all[all.len() - 1].speeds != [0; 5]);
                self.repeats += u64::from(self.latest.replace(*sequence) == Some(*sequence));
                (self.status.sequence, self.running) = (*sequence as u16, std::mem::take(all));
                (self.status.state, self.upload, self.ticks, self.motions) =
                    (State::Execute, None, 0, self.motions + 1);
            }
            (Message::Tongs { close, .. }, _) if is_free => {
                (self.status.tongs_state, self.status.tongs_percent) = (1 + u8::from(close), 0);
                (self.status.state, self.ticks, self.motions) = (State::Execute, 0, self.motions + 1);
                self.running.clear();
            }
            // A second copy of what it is doing already.
            (Message::Start | Message::Tongs { .. }, None) if is_busy => {}
            _ => return false,
        }
        true
    }

    fn strike(&mut self) {
        while let Some(kind) = self.faults.due() {
            match kind {
                Kind::Stall => {
                    self.stalled =
                        (0..5).max_by_key(|&i| self.status.speeds[i].unsigned_abs() / if i == 3 { 10 } else { 1 })
                }
                Kind::Nack => self.will_refuse = true,
                Kind::Duplicate => self.duplicates = true,
                Kind::Restart => {
                    (self.status, self.upload, self.setpoint, self.latest) =
                        (Status::default(), None, self.joints, None)
                }
                _ => {}
            }
        }
        if self.status.state == State::Init && !self.faults.lasts(Kind::Restart) {
            self.status.state = State::Hold;
        }
        self.status.joysticks = [if self.faults.lasts(Kind::Joystick) { 900 } else { 19 }; 12];
    }

    fn tick(&mut self, units: &Units, plant: &mut impl Plant) -> Result<()> {
        let (status, before) = (&mut self.status, self.joints);
        match (status.state, self.running.get(self.ticks)) {
            (State::Execute, _) if status.tongs_state != 0 && self.ticks < TONGS_TICKS => {
                status.tongs_percent = (100 * self.ticks / TONGS_TICKS) as u8
            }
            (State::Execute, Some(point)) => {
                (self.setpoint, status.point) = (units.joints(point.positions), self.ticks as u16)
            }
            (State::Execute, None) => {
                (status.state, status.tongs_state, status.tongs_percent, self.ticks) = (State::End, 0, 100, 0)
            }
            (State::End, _) if self.ticks >= SETTLING_TICKS => {
                (status.state, self.setpoint) = (State::Hold, self.joints)
            }
            _ => {}
        }
        for i in (0..5).filter(|&i| Some(i) != self.stalled) {
            self.joints[i] += (self.setpoint[i] - self.joints[i]) * RESPONSE;
        }
        status.positions = units.positions(self.joints);
        status.speeds = Units::rates(std::array::from_fn(|i| (self.joints[i] - before[i]) / PERIOD_S));
        if self.is_busy() {
            (self.ticks, self.faults.moved_s) = (self.ticks + 1, self.faults.moved_s + PERIOD_S);
            plant.tick(self.joints, (self.status.tongs_state != 0).then_some(self.status.tongs_state == 2))?;
        }
        Ok(())
    }

    fn answer(&mut self, request: &str, plant: &mut impl Plant) -> Result<Answer> {
        let mut truth = json!({"moving": self.is_busy(), "motions": self.motions, "repeats": self.repeats, "breaches": self.breaches});
        match request.split_once(' ').unwrap_or((request, "")) {
            ("truth", _) => plant.tell(&mut truth),
            ("fault", fault) => self.faults.add(fault.parse().map_err(|why| anyhow!("{why}"))?, &FAULTS)?,
            ("reset", _) => {
                let Self { motions, repeats, breaches, .. } = *self;
                *self = Self {
                    joints: plant.parked(),
                    setpoint: plant.parked(),
                    motions,
                    repeats,
                    breaches,
                    ..Self::default()
                };
                return plant.answer(request);
            }
            _ => return plant.answer(request),
        }
        let bytes = if request == "truth" { format!("{truth}\n").into_bytes() } else { Vec::new() };
        Ok(Box::new(|| Ok(bytes)))
    }
}

enum Arrival {
    Datagram(Vec<u8>, SocketAddr),
    Request(String, mpsc::Sender<Result<Answer>>),
}

/// Runs until the process ends.
pub fn serve(address: SocketAddr, flags: &Emulation, units: Units, mut plant: impl Plant) -> Result<()> {
    let mut plc = Plc { joints: plant.parked(), setpoint: plant.parked(), ..Plc::default() };
    flags.faults.iter().try_for_each(|&fault| plc.faults.add(fault, &FAULTS))?;
    let socket =
        UdpSocket::bind(address).with_context(|| format!("cannot listen on {address}; give another --listen"))?;
    let arrivals = receive(socket.try_clone()?, emulation::listen(emulation::side_door(address))?);
    let (mut held, mut due) = (VecDeque::<(Vec<u8>, SocketAddr)>::new(), Instant::now());
    loop {
        plc.strike();
        let is_down = plc.faults.lasts(Kind::Loss);
        let send = |message: Message, to: SocketAddr, copies: bool| {
            // Nobody need be listening.
            (0..if is_down { 0 } else { 1 + usize::from(copies) })
                .for_each(|_| drop(socket.send_to(&message.encode(), to)));
        };
        while let Some((datagram, from)) = (!plc.faults.lasts(Kind::Delay)).then(|| held.pop_front()).flatten() {
            let is_taken = Message::decode(&datagram).is_ok_and(|message| plc.obey(message, &units, &plant));
            send(if is_taken { Message::Ack } else { Message::Nack }, from, false);
        }
        match arrivals.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(Arrival::Datagram(datagram, from)) => {
                held.extend(std::iter::repeat_n((datagram, from), usize::from(!is_down) << usize::from(plc.duplicates)))
            }
            Ok(Arrival::Request(request, reply)) => drop(reply.send(plc.answer(&request, &mut plant))),
            Err(_) => {}
        }
        if Instant::now() >= due {
            // At rest there is no hurry, but a client that waits for a fresh status shouldn't wait long.
            let speed = if plc.is_busy() { flags.speed } else { flags.speed.clamp(1.0, 5.0) };
            let ticks = if plc.is_busy() { (speed as usize / 5).clamp(1, TICKS_PER_STATUS) } else { 1 };
            (0..ticks).try_for_each(|_| plc.tick(&units, &mut plant))?;
            send(Message::Status(plc.status), status_address(address), plc.duplicates);
            due = (due + Duration::from_secs_f64((ticks as f64 * PERIOD_S / speed).min(0.2))).max(Instant::now());
        }
    }
}

fn receive(socket: UdpSocket, door: std::net::TcpListener) -> mpsc::Receiver<Arrival> {
    let (sender, arrivals) = mpsc::channel();
    let requests = sender.clone();
    thread::spawn(move || {
        let mut datagram = [0; 2048];
        loop {
            if let Ok((length, from)) = socket.recv_from(&mut datagram) {
                let _ = sender.send(Arrival::Datagram(datagram[..length].to_vec(), from));
            }
        }
    });
    thread::spawn(move || {
        for stream in door.incoming().flatten() {
            let (requests, (reply, replies)) = (requests.clone(), mpsc::channel());
            thread::spawn(move || {
                emulation::answer(stream, |request| {
                    requests.send(Arrival::Request(request.into(), reply)).ok().context("it is ending")?;
                    replies.recv()??()
                })
            });
        }
    });
    arrivals
}
