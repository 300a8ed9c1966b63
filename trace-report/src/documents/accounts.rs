//! An accounting as a bar, and as the table that is its legend.

use std::cmp::Reverse;

use trace_analysis::{Account, Accounting};

use crate::document::{AccountBar, BarPiece, Part};
use crate::{tables, wording};

/// A smaller piece of a bar is narrower than a pixel, and is left out.
const LEAST_VISIBLE_SHARE: f64 = 0.001;

/// A bar of `accounts` in that order. `length` is a part of the longest bar's.
pub fn bar(accounting: &Accounting, accounts: &[Account], label: String, length: f64) -> AccountBar {
    let mut pieces = Vec::new();
    for &account in accounts {
        let share = accounting.share(accounting.ns(account));
        if share >= LEAST_VISIBLE_SHARE {
            pieces.push(BarPiece {
                account,
                words: wording::account(account, accounting.is_training),
                share,
            });
        }
    }
    AccountBar { label, length, pieces }
}

/// The bar and the table of the accounts that have any time, from the largest.
pub fn bar_and_table(accounting: &Accounting) -> [Part<'_>; 2] {
    let ns_of = |row: usize| accounting.ns(Account::ALL[row]);
    let mut rows: Vec<usize> = (0..Account::ALL.len()).filter(|&row| ns_of(row) > 0).collect();
    rows.sort_by_key(|&row| Reverse(ns_of(row)));
    let accounts: Vec<Account> = rows.iter().map(|&row| Account::ALL[row]).collect();
    let table = tables::accounting(accounting).with_rows(rows).showing(&["words", "ns", "share"]);
    [Part::Bars(vec![bar(accounting, &accounts, String::new(), 1.0)]), Part::AccountTable { table, accounts }]
}
