//! Commands the PLC, and watches it. Nothing but a stop is ever sent twice.

use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::{check_interrupts, fault};

use super::codec::POINTS_PER_DATAGRAM;
use super::{Message, PERIOD_S, Point, State, Status, Units};
use crate::{FIRST_PATIENCE, STOP_PATIENCE};

const STALE: Duration = Duration::from_millis(500);
/// The PLC answers late just after a move.
const ACK_PATIENCE: Duration = Duration::from_millis(600);
const POLL: Duration = Duration::from_millis(20);
/// How long a motion may take to begin, and to end after its time.
const LATENESS: Duration = Duration::from_secs(3);
/// In the wire's units. The sensors flicker by one at rest.
const RESTING_SPEED: i16 = 4;
const CALM_STATUSES: u32 = 3;
/// Speeds and accelerations are differences over this many points to either side.
const DIFFERENCE_POINTS: usize = 3;

pub struct Client {
    commands: UdpSocket,
    statuses: UdpSocket,
    plc: SocketAddr,
    units: Units,
    /// A joystick that reads more than this has a hand on it.
    joystick_rest: u16,
    status: Status,
    heard: Instant,
}

impl Client {
    /// Waits for a status, and sends nothing.
    pub fn connect(plc: SocketAddr, status_port: u16, units: Units, joystick_rest: u16) -> Result<Self> {
        let any: SocketAddr = if plc.is_ipv4() { ([0; 4], 0).into() } else { ([0; 16], 0).into() };
        let commands = UdpSocket::bind(if plc.ip().is_loopback() { SocketAddr::new(plc.ip(), 0) } else { any });
        let commands = commands
            .and_then(|socket| socket.connect(plc).map(|()| socket))
            .map_err(|error| fault(format_args!("cannot reach {plc}: {error}")))?;
        let own = SocketAddr::new(commands.local_addr()?.ip(), status_port);
        let statuses = UdpSocket::bind(own).with_context(|| {
            format!("cannot take the PLC's status on {own}; does another process hold this machine?")
        })?;
        commands.set_read_timeout(Some(POLL))?;
        statuses.set_read_timeout(Some(POLL))?;
        let mut client =
            Self { commands, statuses, plc, units, joystick_rest, status: Status::default(), heard: Instant::now() };
        while !client.listen()? {
            if client.heard.elapsed() > FIRST_PATIENCE {
                return Err(fault(format_args!(
                    "no status came from {} to {own} in {FIRST_PATIENCE:?}; check the cable, and where the PLC sends it",
                    plc.ip()
                )));
            }
        }
        Ok(client)
    }

    pub fn joints(&self) -> [f64; 5] {
        self.units.joints(self.status.positions)
    }

    /// Waits a moment for a status, and says whether one came.
    fn listen(&mut self) -> Result<bool> {
        let mut datagram = [0; 1024];
        match self.statuses.recv_from(&mut datagram) {
            Ok((length, from)) => {
                let Some(Message::Status(status)) =
                    Message::decode(&datagram[..length]).ok().filter(|_| from.ip() == self.plc.ip())
                else {
                    return Ok(false);
                };
                (self.status, self.heard) = (status, Instant::now());
                Ok(true)
            }
            Err(error) if is_quiet(&error) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The next status, unless there is a reason to stop.
    fn watch(&mut self) -> Result<Status> {
        loop {
            check_interrupts()?;
            if self.listen()? {
                ensure!(
                    self.status.joysticks.iter().all(|&reading| reading <= self.joystick_rest),
                    "a hand is on the joystick"
                );
                ensure!(self.status.state != State::Init, "the PLC is starting up");
                return Ok(self.status);
            }
            ensure!(self.heard.elapsed() < STALE, "no status has come for {STALE:?}");
        }
    }

    fn is_at_rest(&self) -> bool {
        matches!(self.status.state, State::Hold | State::Init)
            && self.status.speeds.iter().all(|speed| speed.unsigned_abs() <= RESTING_SPEED as u16)
    }

    /// Fails unless a fresh status shows the crane at rest, and left alone.
    pub fn check_ready(&mut self) -> Result<()> {
        // What has queued up meanwhile is old.
        discard(&self.statuses)?;
        self.heard = Instant::now();
        self.watch()?;
        ensure!(self.is_at_rest(), "the crane is still moving");
        Ok(())
    }

    fn tell(&mut self, message: &Message) -> Result<()> {
        // A second copy of an earlier answer must not pass for this one's.
        discard(&self.commands)?;
        check_interrupts()?;
        self.commands.send(&message.encode())?;
        let sent = Instant::now();
        loop {
            match self.answer()? {
                Some(Message::Ack) => return Ok(()),
                Some(Message::Nack) => bail!("the PLC refused a command"),
                _ => check_interrupts()?,
            }
            ensure!(sent.elapsed() < ACK_PATIENCE, "the PLC did not answer a command in {ACK_PATIENCE:?}");
        }
    }

    fn answer(&self) -> Result<Option<Message>> {
        let mut datagram = [0; 1024];
        match self.commands.recv(&mut datagram) {
            Ok(length) => Ok(Message::decode(&datagram[..length]).ok()),
            Err(error) if is_quiet(&error) => Ok(None),
            Err(error) => Err(error).context("the PLC's port"),
        }
    }

    /// Uploads `rows`, which end at rest, and runs them. Each joint must stay within `play` of them, and end within `arrival`.
    pub fn follow(&mut self, rows: &[[f64; 5]], [play, arrival]: [[f64; 5]; 2]) -> Result<()> {
        self.check_ready()?;
        check_near(self.joints(), rows[0], arrival).context("the crane is not where its motion starts")?;
        // Unlike the last one, so that its end can't be taken for this one's.
        let sequence = self.status.sequence.wrapping_add(1).max(1);
        self.tell(&Message::Header { sequence: sequence.into(), points: rows.len() as u16 })?;
        self.points(rows)
            .chunks(POINTS_PER_DATAGRAM)
            .try_for_each(|part| self.tell(&Message::Points(part.to_vec())))?;
        self.check_ready()?;
        self.tell(&Message::Start)?;

        let (began, mut has_begun) = (Instant::now(), false);
        loop {
            let status = self.watch()?;
            has_begun |= status.sequence == sequence && status.state != State::Hold;
            if has_begun && self.is_at_rest() {
                return check_near(self.joints(), rows[rows.len() - 1], arrival)
                    .context("the crane stopped short of its goal");
            } else if has_begun && status.state == State::Execute {
                check_near(self.joints(), rows[usize::from(status.point).min(rows.len() - 1)], play)
                    .context("a tracking error")?;
            }
            let planned = Duration::from_secs_f64(if has_begun { rows.len() as f64 * PERIOD_S } else { 0.0 });
            ensure!(began.elapsed() < planned + LATENESS, "the move timed out");
        }
    }

    fn points(&self, rows: &[[f64; 5]]) -> Vec<Point> {
        let slopes = |rows: &[[f64; 5]]| -> Vec<[f64; 5]> {
            let slope = |at: usize| {
                let reach = DIFFERENCE_POINTS.min(at).min(rows.len() - 1 - at);
                std::array::from_fn(|i| {
                    (rows[at + reach][i] - rows[at - reach][i]) / (2.0 * reach.max(1) as f64 * PERIOD_S)
                })
            };
            (0..rows.len()).map(slope).collect()
        };
        let speeds = slopes(rows);
        let point = |(at, accelerations): (usize, [f64; 5])| Point {
            index: at as i16,
            positions: self.units.positions(rows[at]),
            speeds: Units::rates(speeds[at]),
            accelerations: Units::rates(accelerations),
        };
        slopes(&speeds).into_iter().enumerate().map(point).collect()
    }

    /// The tongs have no sensor: they are done when the PLC says so, or when their time is up.
    pub fn tongs(&mut self, close: bool, degrees: u16, time: Duration) -> Result<()> {
        self.check_ready()?;
        self.tell(&Message::Tongs { close, degrees, milliseconds: time.as_millis() as u16 })?;
        let (began, mut has_begun) = (Instant::now(), false);
        loop {
            let status = self.watch()?;
            let is_moving = status.tongs_state != 0 && status.tongs_percent < 100;
            has_begun |= is_moving;
            if !is_moving && (has_begun || began.elapsed() > time) && self.is_at_rest() {
                return Ok(());
            }
            ensure!(began.elapsed() < time + LATENESS, "the tongs timed out");
        }
    }

    /// Sends stop again and again, until the PLC has taken one and its status shows rest.
    pub fn stop(&mut self) -> Result<()> {
        let (began, mut is_taken, mut calm) = (Instant::now(), false, 0);
        let _ = discard(&self.commands);
        while calm < CALM_STATUSES {
            ensure!(
                began.elapsed() < STOP_PATIENCE,
                "it was told to stop for {STOP_PATIENCE:?}, and has not shown rest"
            );
            // A link that is down may come back.
            let _ = self.commands.send(&Message::Stop.encode());
            is_taken |= matches!(self.answer(), Ok(Some(Message::Ack)));
            let _ = discard(&self.statuses);
            calm = if self.listen().unwrap_or(false) {
                (calm + 1) * u32::from(is_taken && self.is_at_rest())
            } else {
                calm
            };
        }
        Ok(())
    }
}

fn is_quiet(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn discard(socket: &UdpSocket) -> std::io::Result<()> {
    socket.set_nonblocking(true)?;
    while socket.recv(&mut [0; 1024]).is_ok() {}
    socket.set_nonblocking(false)
}

fn check_near(joints: [f64; 5], row: [f64; 5], room: [f64; 5]) -> Result<()> {
    for (i, name) in ["slew", "boom", "stick", "telescope", "yaw"].into_iter().enumerate() {
        ensure!(
            (joints[i] - row[i]).abs() <= room[i],
            "the {name} is at {:.3}, and should be at {:.3}",
            joints[i],
            row[i]
        );
    }
    Ok(())
}
