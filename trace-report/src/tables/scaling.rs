//! A scaling study: its sizes, its runs, and what stops scaling.

use std::rc::Rc;

use trace_analysis::scaling::{Excess, Scaling, Study};

use crate::table::{Cell, Table, TableBuilder, Unit};
use crate::units::duration;
use crate::wording::{self, scaling as words};

/// A row for each size, with the figures of the run that stands for it.
pub fn study_sizes(study: &Study) -> Table<'_> {
    let mut table = TableBuilder::of_items(study.sizes.iter().map(|size| (size, &study.runs[size.run])));
    table.derived("size", "Size", Unit::Text, |(_, run)| words::size(study, run));
    table.column("repeats", "Runs", Unit::Count, |(size, _)| size.repeats);
    table.column("elapsed_ns", "Elapsed", Unit::Nanoseconds, |(_, run)| run.elapsed_ns());
    table.derived("range", "Range", Unit::Text, |(size, _)| {
        if size.repeats == 1 {
            return None;
        }
        Some(format!("{} to {}", duration(size.fastest_ns), duration(size.slowest_ns)))
    });
    let speedup = if study.scaling == Scaling::Weak { "Scaled speed-up" } else { "Speed-up" };
    table.column("speedup", speedup, Unit::Ratio, |(size, _)| size.speedup);
    table.column("efficiency", "Scaling efficiency", Unit::Share, |(size, _)| size.efficiency);
    table.column("computation", "Computation", Unit::Share, |(size, _)| size.computation);
    table.column("parallel_efficiency", "Parallel efficiency", Unit::Share, |(_, run)| {
        run.analysis.efficiency.map(|figures| figures.parallel)
    });
    table.column("load_balance", "Load balance", Unit::Share, |(_, run)| {
        run.analysis.efficiency.map(|figures| figures.load_balance)
    });
    table.column("communication", "Communication", Unit::Share, |(_, run)| {
        run.analysis.efficiency.map(|figures| figures.communication)
    });
    let mut shown = vec!["size", "elapsed_ns"];
    if study.sizes.iter().any(|size| size.repeats > 1) {
        shown.extend(["repeats", "range"]);
    }
    shown.extend([
        "speedup",
        "efficiency",
        "computation",
        "parallel_efficiency",
        "load_balance",
        "communication",
    ]);
    table.build().showing(&shown)
}

/// A row for each run, in the order in which they were given. `names` and `commands` are in that order too.
pub fn study_runs<'a>(study: &'a Study, names: Vec<&'a str>, commands: Vec<String>) -> Table<'a> {
    let mut table = TableBuilder::of_items(study.runs.iter().enumerate());
    table.column("run", "Run", Unit::Text, move |(index, _)| names[index]);
    table.derived("size", "Size", Unit::Text, |(_, run)| words::size(study, run));
    table.column("startup_ns", "Start-up", Unit::Nanoseconds, |(_, run)| run.analysis.accounting.startup_ns);
    table.column("elapsed_ns", "Elapsed", Unit::Nanoseconds, |(_, run)| run.elapsed_ns());
    table.column("command", "Command", Unit::Text, move |(index, _)| {
        Some(commands[index].clone()).filter(|command| !command.is_empty())
    });
    table.build()
}

/// A row for each of [`Study::account_excesses`].
pub fn account_excesses(study: &Study) -> Table<'_> {
    let is_training = study.largest().analysis.accounting.is_training;
    excesses(study, study.account_excesses(), "Went to", Unit::Text, false, move |&account| {
        wording::account(account, is_training).into()
    })
}

/// A row for each of [`Study::path_excesses`].
pub fn path_excesses(study: &Study) -> Table<'_> {
    excesses(study, study.path_excesses(), "Call path", Unit::CallPath, false, |path| {
        Cell::list(path.clone())
    })
}

/// A row for each of [`Study::function_excesses`].
pub fn function_excesses(study: &Study) -> Table<'_> {
    excesses(study, study.function_excesses(), "Function", Unit::Text, true, |name| {
        wording::short_function_name(name).into()
    })
}

/// `heading` and `unit` are those of the first column, whose cells `place_cell` makes.
fn excesses<'a, Place: 'a>(
    study: &Study,
    rows: Vec<Excess<Place>>,
    heading: &'static str,
    unit: Unit,
    are_estimates: bool,
    place_cell: impl Fn(&Place) -> Cell<'a> + 'a,
) -> Table<'a> {
    let rows: Vec<Rc<Excess<Place>>> = rows.into_iter().map(Rc::new).collect();
    let mut table = TableBuilder::of_fn(rows.len(), move |index| Rc::clone(&rows[index]));
    table.column("place", heading, unit, move |row| place_cell(&row.place));
    let mut add_time = |key: &'static str, heading: String, unit, ns_of: fn(&Excess<Place>) -> f64| {
        let column = table.column(key, heading, unit, move |row| ns_of(&row));
        if are_estimates {
            column.estimated();
        }
    };
    let smallest = words::size(study, study.smallest());
    let largest = words::size(study, study.largest());
    add_time("smallest_ns", format!("On {smallest}"), Unit::Nanoseconds, |row| row.smallest_ns);
    add_time("ns", format!("On {largest}"), Unit::Nanoseconds, |row| row.ns);
    add_time("ideal_ns", "Ideal".into(), Unit::Nanoseconds, |row| row.ideal_ns);
    add_time("excess_ns", "Excess".into(), Unit::NanosecondChange, Excess::excess_ns);
    table.build()
}
