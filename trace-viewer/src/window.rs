//! The native window.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use egui::{Theme, ViewportBuilder};

use crate::app::{App, Folders};
use crate::data::Loading;

const ICON: &[u8] = include_bytes!("../../assets/icon.png");

static OPENED: AtomicBool = AtomicBool::new(false);

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        App::ui(self, ui);
    }
}

/// Shows the window until it is closed, or says why there can be none.
///
/// The theme defaults to the desktop's.
pub fn show_window(loading: Option<Loading>, folders: Folders, theme: Option<Theme>) -> Result<(), String> {
    let viewport = ViewportBuilder::default()
        .with_app_id("rtrace")
        .with_inner_size([1440.0, 900.0])
        .with_min_inner_size([720.0, 420.0])
        .with_icon(eframe::icon_data::from_png_bytes(ICON).unwrap_or_default());
    // Dithering would speckle the flat colours of spans. `look` adds the system's fonts.
    let options = eframe::NativeOptions {
        viewport,
        dithering: false,
        system_font_fallback: false,
        ..Default::default()
    };
    let create = |context: &eframe::CreationContext| {
        OPENED.store(true, Ordering::Relaxed);
        theme.into_iter().for_each(|theme| context.egui_ctx.set_theme(theme));
        Ok(Box::new(App::new(&context.egui_ctx, loading, folders)) as Box<dyn eframe::App>)
    };

    // The windowing crates panic when one of the libraries that they load is missing.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if OPENED.load(Ordering::Relaxed) {
            report(panic);
        }
    }));
    match panic::catch_unwind(AssertUnwindSafe(|| eframe::run_native("rtrace", options, Box::new(create)))) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(panic) if OPENED.load(Ordering::Relaxed) => panic::resume_unwind(panic),
        Err(panic) => {
            Err(panic.downcast::<String>().map_or("a display library is missing".into(), |text| *text))
        }
    }
}
