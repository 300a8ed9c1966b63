//! A real X server with no monitor, whose pixels are in a file.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Execute, Outcome, PATIENCE, Sandbox, signal};

/// An Xvfb server, which ends when this is dropped.
pub struct Screen {
    server: Child,
    display: String,
    file: PathBuf,
}

impl Screen {
    const WIDTH: usize = 1440;
    const HEIGHT: usize = 900;
    /// Above this row of pixels are the buttons and the minimap.
    const RULER: usize = 110;
    /// From this column of pixels on is the overview.
    const OVERVIEW: usize = 1090;

    /// Starts a server on a free display. Fails if Xvfb is not installed.
    pub fn start(sandbox: &Sandbox) -> io::Result<Self> {
        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-fbdir"]).arg(sandbox.path(""));
        xvfb.args(["-screen", "0", &format!("{}x{}x24", Self::WIDTH, Self::HEIGHT)]);
        let mut server = xvfb.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut number = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut number)?;
        Ok(Self { server, display: format!(":{}", number.trim()), file: sandbox.path("Xvfb_screen0") })
    }

    /// The pixels of the timeline that have a hue, which only spans do.
    pub fn span_pixels(&self) -> usize {
        self.span_pixels_from(Self::RULER)
    }

    /// The same from this row of pixels down.
    pub fn span_pixels_from(&self, top: usize) -> usize {
        let bytes = std::fs::read(&self.file).unwrap();
        // The pixels end the file, after a header.
        let (pixels, _) = bytes[bytes.len() - 4 * Self::WIDTH * Self::HEIGHT..].as_chunks::<4>();
        let timeline = &pixels[Self::WIDTH * top..Self::WIDTH * Self::HEIGHT / 2];
        let has_hue = |&&[b, g, r, _]: &&[u8; 4]| r.max(g).max(b) - r.min(g).min(b) > 40;
        timeline.chunks(Self::WIDTH).flat_map(|row| &row[..Self::OVERVIEW]).filter(has_hue).count()
    }

    /// Waits until `done` holds, and panics if that takes as long as a hang.
    #[track_caller]
    pub fn wait_until(&self, mut done: impl FnMut(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(start.elapsed() < PATIENCE, "the screen shows {} pixels of spans", self.span_pixels());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Starts a command on this screen, and waits until it shows spans.
    pub fn show(&self, command: &mut Command) -> Child {
        let mut viewer = command.env("DISPLAY", &self.display).start();
        self.wait_until(|screen| screen.span_pixels() > 20_000 || viewer.try_wait().unwrap().is_some());
        assert!(viewer.try_wait().unwrap().is_none(), "{:?}", Outcome::of(viewer));
        viewer
    }

    /// Runs xdotool's commands, with the keyboard in the viewer's window.
    pub fn drive(&self, commands: &str) {
        let focus = ["search", "--name", "rtrace", "windowfocus", "--sync"];
        Command::new("xdotool").env("DISPLAY", &self.display).args(focus).succeeds();
        Command::new("xdotool").env("DISPLAY", &self.display).args(commands.split(' ')).succeeds();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        signal(self.server.id() as i32, libc::SIGTERM);
        let _ = self.server.wait();
    }
}
