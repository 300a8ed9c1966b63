//! What tells the instances of one metric apart.

use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Instance};
use crate::otf2::{UNDEFINED, scope};

/// By instance, the name of what it measures, unless that is its own recorder. Scopes that share a name get their
/// ids too.
pub fn labels(definitions: &Definitions) -> FxHashMap<u32, String> {
    let name = |&Instance { scope: (kind, id), .. }: &Instance| {
        let name = match kind {
            scope::LOCATION => definitions.locations.get(&id).map(|location| location.name),
            scope::LOCATION_GROUP => definitions.location_groups.get(&(id as u32)).map(|group| group.name),
            scope::NODE => definitions.nodes.get(&(id as u32)).copied(),
            _ => definitions.groups.get(&(id as u32)).map(|group| group.name),
        };
        definitions.string(name.unwrap_or(UNDEFINED))
    };
    let instances =
        || definitions.metric_instances.iter().filter(|(_, it)| it.scope != (scope::LOCATION, it.recorder));
    // By name: a scope that has it, and whether another does.
    let mut names = FxHashMap::default();
    for (_, instance) in instances() {
        let (first, is_shared) = names.entry(name(instance)).or_insert((instance.scope, false));
        *is_shared |= *first != instance.scope;
    }
    let label = |instance: &Instance| match name(instance) {
        "" => format!("scope {}", instance.scope.1),
        name if names[name].1 => format!("{name} #{}", instance.scope.1),
        name => name.into(),
    };
    instances().map(|(&id, instance)| (id, label(instance))).collect()
}
