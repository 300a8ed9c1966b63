//! `rtrace analyze`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};
use trace_analysis::units::{count, duration, typed_time};
use trace_analysis::{Analysis, Efficiency, Finding, Instance, Scope, WaitKind};
use trace_core::read::Run;
use trace_core::text::printable;

use crate::args::{self, Section};
use crate::output::{self, percent};
use crate::records;

/// The text opens with this many findings at most, unless all rows are asked for.
const FINDINGS: usize = 5;

struct Report<'a> {
    args: &'a args::Analyze,
    run: &'a Run,
    analysis: &'a Analysis,
}

pub fn run(args: &args::Analyze) -> Result<()> {
    let run = args.run.open_events()?;
    let scope = args.scope.scope_in(&run)?;
    let analyze = || trace_analysis::analyze(&run, &scope, args.threshold / 100.0);
    let analysis = output::with_progress("finding waits", analyze);
    output::warn_of_problems(&run);
    if analysis.unexplained_receives > 0 {
        let receives = count(analysis.unexplained_receives);
        output::say(&format!(
            "warning: {receives} receives have no send before them, and their waits are not counted"
        ));
    }
    if run.processes().iter().any(|process| !process.finished && !process.communicators.is_empty()) {
        output::say("calls that have not returned are not counted as waits; `rtrace stuck` explains those");
    }
    let report = Report { args, run: &run, analysis: &analysis };
    Ok(match args.csv {
        Some(section) => records::csv(report.rows(section).into_iter()),
        None if args.json => output::json(&report.json()),
        None => report.print(),
    }?)
}

impl Report<'_> {
    /// The command that shows a finding's worst instance.
    fn view(&self, finding: &Finding) -> String {
        let Scope { ranks, from, to } = finding.evidence();
        let [from, to] = [from, to].map(|time| typed_time(time.unwrap_or(0) as u64));
        format!("rtrace view {} --from {from} --to {to} --ranks {ranks}", self.args.run.typed())
    }

    fn critical_ns(&self) -> u64 {
        self.analysis.critical_path.iter().fold(0, |sum, critical| sum.saturating_add(critical.ns))
    }

    fn rows(&self, section: Section) -> Vec<Value> {
        let Analysis { findings, charges, critical_path, paths, ranks, efficiency, .. } = self.analysis;
        let finding = |finding: &Finding| {
            json!({
                "kind": finding.kind.label(),
                "lost_ns": finding.lost_ns,
                "share": finding.share,
                "cause_rank": finding.cause_rank,
                "region": finding.region,
                "region_ns": finding.region_ns,
                "cause_path": records::path(&finding.path),
                "path": records::path(&finding.waiting_path),
                "worst_rank": finding.worst.rank,
                "worst_from_ns": finding.worst.from,
                "worst_to_ns": finding.worst.to,
                "view": self.view(finding),
                "text": finding.text,
            })
        };
        match section {
            Section::Findings => findings.iter().map(finding).collect(),
            Section::Waits => Vec::from_iter(charges.iter().map(|charge| {
                json!({
                    "kind": charge.kind.label(),
                    "lost_ns": charge.lost_ns,
                    "path": records::path(&paths[charge.path]),
                    "cause_rank": charge.cause_rank,
                    "cause_path": records::path(&paths[charge.cause_path]),
                })
            })),
            Section::CriticalPath => Vec::from_iter(critical_path.iter().map(|critical| {
                let (process, track) = self.run.track(critical.track);
                let path = records::path(&paths[critical.path]);
                json!({"time_ns": critical.ns, "rank": process.meta.rank, "track": track.meta.name, "path": path})
            })),
            Section::Ranks => Vec::from_iter(ranks.iter().map(|(rank, share)| {
                json!({
                    "rank": rank,
                    "useful_ns": share.useful_ns,
                    "waited_ns": share.waited_ns,
                    "caused_ns": share.caused_ns,
                    "critical_ns": share.critical_ns,
                })
            })),
            Section::Efficiency => Vec::from_iter(efficiency.map(|figures| {
                json!({
                    "workers": figures.workers,
                    "elapsed_ns": figures.elapsed_ns,
                    "load_balance": figures.load_balance,
                    "communication_efficiency": figures.communication,
                    "parallel_efficiency": figures.parallel,
                })
            })),
        }
    }

    fn json(&self) -> Value {
        json!({
            "findings": self.rows(Section::Findings),
            "efficiency": self.rows(Section::Efficiency).pop(),
            "ranks": self.rows(Section::Ranks),
            "waits": self.rows(Section::Waits),
            "critical_path_ns": self.critical_ns(),
            "critical_path": self.rows(Section::CriticalPath),
        })
    }

    fn print(&self) -> io::Result<()> {
        let (mut out, findings) = (io::stdout(), &self.analysis.findings);
        if findings.is_empty() {
            writeln!(out, "No findings: no rank causes waits of {}% of the run.\n", self.args.threshold)?;
        }
        let shown =
            if self.args.top == 0 { findings.len() } else { self.shown(findings.len()).min(FINDINGS) };
        for (number, finding) in (1..).zip(&findings[..shown]) {
            let Instance { rank, lost_ns, .. } = finding.worst;
            writeln!(out, "{number}. {}", printable(&finding.text).replace(". ", ".\n   "))?;
            let length = duration(lost_ns);
            writeln!(out, "   The worst is {length} on rank {rank}: {}\n", printable(&self.view(finding)))?;
        }
        if shown < findings.len() {
            output::more(findings.len() - shown, "findings", "--top 0")?;
            writeln!(out)?;
        }
        if let Some(figures @ Efficiency { workers, elapsed_ns, .. }) = self.analysis.efficiency {
            writeln!(out, "{}", figures.in_words())?;
            let useful: f64 = self.analysis.ranks.values().map(|rank| rank.useful_ns as f64).sum();
            let waits = self.analysis.charges.iter().filter(|charge| charge.kind <= WaitKind::OpenMpBarrier);
            let (idle, waits) = (
                workers as f64 * elapsed_ns as f64 - useful,
                waits.map(|charge| charge.lost_ns as f64).sum::<f64>(),
            );
            let [elapsed, waited, rest] = [elapsed_ns, waits as u64, (idle - waits) as u64].map(duration);
            writeln!(
                out,
                "In {elapsed}, {workers} workers lose {waited} to waits and {rest} otherwise: to transfers, other MPI calls, locks"
            )?;
            writeln!(out, "and serial code, which `rtrace profile` shows.\n")?;
        }
        self.print_waits()?;
        self.print_critical_path()
    }

    fn shown(&self, rows: usize) -> usize {
        if self.args.top == 0 { rows } else { self.args.top.min(rows) }
    }

    fn print_waits(&self) -> io::Result<()> {
        let Analysis { charges, paths, .. } = self.analysis;
        // By kind and waiting path: the time, and the part that each rank causes.
        let mut sums = BTreeMap::<_, (u64, BTreeMap<u32, u64>)>::new();
        for charge in charges {
            let (sum, causes) = sums.entry((charge.kind, charge.path)).or_default();
            for sum in [sum, causes.entry(charge.cause_rank).or_default()] {
                *sum = sum.saturating_add(charge.lost_ns);
            }
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(_, (ns, _))| std::cmp::Reverse(*ns));
        let rows = sums[..self.shown(sums.len())].iter().map(|&((kind, path), (ns, ref causes))| {
            let (rank, most) = causes.iter().max_by_key(|(_, ns)| **ns).unwrap_or((&0, &0));
            let cause = format!("rank {rank} ({})", percent(*most as f64 / ns as f64));
            [duration(ns), kind.label().replace('_', " "), cause, output::call_path(&paths[path])]
        });
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() {
            output::table(["Lost", "Wait", "Caused most by", "In"], &rows)?;
            output::more(sums.len() - rows.len(), "places", "--top 0")?;
            writeln!(io::stdout())?;
        }
        Ok(())
    }

    fn print_critical_path(&self) -> io::Result<()> {
        let (Analysis { critical_path, paths, .. }, whole) = (self.analysis, self.critical_ns());
        let rows = critical_path[..self.shown(critical_path.len())].iter().map(|critical| {
            let (process, track) = self.run.track(critical.track);
            let (share, rank) = (percent(critical.ns as f64 / whole as f64), process.meta.rank.to_string());
            [
                duration(critical.ns),
                share,
                rank,
                track.meta.name.clone(),
                output::call_path(&paths[critical.path]),
            ]
        });
        let rows = Vec::from_iter(rows);
        writeln!(
            io::stdout(),
            "The critical path, the chain of work that sets the run's length, takes {}:",
            duration(whole)
        )?;
        output::table(["Time", "Share", "Rank", "Track", "In"], &rows)?;
        output::more(critical_path.len() - rows.len(), "places", "--top 0")
    }
}
