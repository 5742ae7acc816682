//! Moves the arm through straight stretches in joint space, and stops it.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use billhook_pipe::{check_interrupts, fault};

use super::pump::{self, Shared, Stretch};
use super::session::{Session, State};
use super::{DASHBOARD_PORTS_BELOW, PROGRAM, SCRIPT_PORTS_BELOW, dashboard};
use crate::emulation::beside;
use crate::{FIRST_PATIENCE, STOP_PATIENCE};

const POLL: Duration = Duration::from_millis(10);
/// PolyScope X has no dashboard.
const FIRST_WITHOUT_DASHBOARD: u32 = 10;

pub struct Client {
    address: SocketAddr,
    /// Until the program is started, when the pump takes it.
    session: Option<Session>,
    shared: Arc<(Mutex<Shared>, Condvar)>,
    /// Where the last stretch ended, without the sensors' noise.
    goal: [f64; 6],
}

impl Client {
    /// Reads the state, and checks all that could keep the arm from moving. It commands nothing.
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let open = || {
            let (session, state) = Session::open(address, true)?;
            state.check_modes()?;
            ensure!(state.is_at_rest(), "the arm is moving");
            if session.major_version < FIRST_WITHOUT_DASHBOARD {
                dashboard::check(beside(address, DASHBOARD_PORTS_BELOW))?;
            }
            // A register keeps its last value, which must not pass for an echo.
            let shared = Shared { state, count: state.echo.rem_euclid(1 << 30) + 1000, ..Shared::default() };
            Ok(Self {
                address,
                session: Some(session),
                shared: Arc::new((Mutex::new(shared), Condvar::new())),
                goal: state.joints,
            })
        };
        open().map_err(|error: anyhow::Error| fault(format_args!("controller {address}: {error:#}")))
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.0.lock().expect("no holder panics")
    }

    pub fn state(&self) -> State {
        self.shared().state
    }

    fn wait(&self, mut is_done: impl FnMut(&mut Shared) -> Result<bool>) -> Result<()> {
        let mut shared = self.shared();
        loop {
            check_interrupts()?;
            if let Some(failure) = &shared.failure {
                return Err(anyhow!("{failure}"));
            } else if is_done(&mut shared)? {
                return Ok(());
            }
            shared = self.shared.1.wait_timeout(shared, POLL).expect("no holder panics").0;
        }
    }

    fn start_program(&mut self, session: Session) -> Result<()> {
        let (shared, first) = (self.shared.clone(), self.shared().count);
        std::thread::spawn(move || pump::run(session, &shared));
        // The inputs must be flowing before the program arms its watchdog.
        self.wait(|shared| Ok(shared.count > first + 2))?;
        let address = beside(self.address, SCRIPT_PORTS_BELOW);
        let sent = TcpStream::connect_timeout(&address, FIRST_PATIENCE)
            .and_then(|mut stream| stream.write_all(PROGRAM.as_bytes()).map(|()| stream));
        let (_open, began) =
            (sent.map_err(|error| anyhow!("cannot send the program to {address} ({error})"))?, Instant::now());
        self.wait(|shared| {
            shared.is_running = shared.state.is_playing && shared.state.echo > first;
            ensure!(began.elapsed() < FIRST_PATIENCE, "the program did not start; is the pendant in Remote Control?");
            Ok(shared.is_running)
        })
    }

    /// Goes straight to `goal`, and returns once the arm is at rest there.
    pub fn go(&mut self, goal: [f64; 6]) -> Result<()> {
        if let Some(session) = self.session.take() {
            self.start_program(session)?;
        }
        check_interrupts()?;
        self.shared().stretch = Some(Stretch::new(self.goal, goal));
        self.goal = goal;
        self.wait(|shared| Ok(shared.stretch.is_none()))
    }

    /// Ends the program, and returns once a fresh state shows rest. If the link is lost, the watchdog ends it.
    pub fn stop(&mut self) -> Result<()> {
        let (began, first) = (Instant::now(), self.shared().count);
        self.shared().is_stopping = true;
        let is_stopped = |state: &State| state.is_at_rest() && !state.is_playing;
        while began.elapsed() < STOP_PATIENCE {
            let shared = self.shared.1.wait_timeout(self.shared(), POLL).expect("no holder panics").0;
            let (is_seen, is_closed) =
                (shared.count > first && is_stopped(&shared.state), shared.is_closed || self.session.is_some());
            drop(shared);
            if is_seen || (is_closed && Session::open(self.address, false).is_ok_and(|(_, state)| is_stopped(&state))) {
                return Ok(());
            }
        }
        None.with_context(|| format!("it was told to stop for {STOP_PATIENCE:?}, and has not shown rest"))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if self.session.is_none() && !self.shared().is_stopping {
            let _ = self.stop();
        }
        self.shared().is_closed = true;
        // The next client needs the registers, which the pump holds until it has ended.
        while Arc::strong_count(&self.shared) > 1 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
