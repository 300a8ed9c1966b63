//! What tells the instances of one metric apart.

use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::{Definitions, MetricScope};
use crate::otf2::{UNDEFINED, scope};

/// By instance of a metric, the name of what it measures, unless that is its own recorder. Scopes that share a name
/// get their ids too.
pub fn labels(definitions: &Definitions) -> FxHashMap<u32, String> {
    let mut scopes = Vec::new();
    for (&id, instance) in &definitions.metric_instances {
        let recorder = MetricScope { kind: scope::LOCATION, id: instance.recorder };
        if instance.scope != recorder {
            scopes.push((id, instance.scope));
        }
    }

    let mut first_with_name = FxHashMap::default();
    let mut shared_names = FxHashSet::default();
    for &(_, scope) in &scopes {
        let name = name_of(definitions, scope);
        if *first_with_name.entry(name).or_insert(scope) != scope {
            shared_names.insert(name);
        }
    }

    let label = |scope: MetricScope| match name_of(definitions, scope) {
        "" => format!("scope {}", scope.id),
        name if shared_names.contains(name) => format!("{name} #{}", scope.id),
        name => name.into(),
    };
    scopes.into_iter().map(|(instance, scope)| (instance, label(scope))).collect()
}

fn name_of(definitions: &Definitions, MetricScope { kind, id }: MetricScope) -> &str {
    let name = match kind {
        scope::LOCATION => definitions.locations.get(&id).map(|location| location.name),
        scope::LOCATION_GROUP => definitions.location_groups.get(&(id as u32)).map(|group| group.name),
        scope::NODE => definitions.node_names.get(&(id as u32)).copied(),
        _ => definitions.groups.get(&(id as u32)).map(|group| group.name),
    };
    definitions.string(name.unwrap_or(UNDEFINED))
}
