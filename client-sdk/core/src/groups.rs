//! Sorts a request's keys by partition. What is then sent follows from which partitions are asked,
//! and from each one's number of keys rounded up to a power of two.

use std::collections::BTreeMap;

use quoth_merkle_commit::Partitions;

use crate::asked::{Asked, STAND_IN};

/// The keys of one request, in the order in which they are fetched.
#[derive(Default)]
pub(crate) struct Groups {
    /// In increasing order of partition. A dataset that has none has a single group.
    pub groups: Vec<Group>,
    pub order: Order,
}

/// The way back from those keys to the caller's items.
#[derive(Default)]
pub(crate) struct Order {
    pub asked: Asked,
    /// For each of the items' keys, its place among the keys of all the groups.
    places: Vec<usize>,
}

pub(crate) struct Group {
    pub partition: Option<u32>,
    /// As they are stored. Repeated keys stay, or their number would show which keys are equal.
    pub keys: Vec<Vec<u8>>,
}

impl Groups {
    pub(crate) fn new(asked: Asked, partitions: Option<Partitions>) -> Self {
        let mut keys = asked.stored_keys();
        let mut places = Vec::from_iter(0..keys.len());
        let Some(Partitions { count, .. }) = partitions else {
            let groups = vec![Group { partition: None, keys }];
            return Self { groups, order: Order { asked, places } };
        };
        let mut members: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (key, hash) in asked.hashes().enumerate() {
            members.entry(Partitions::number_of(&hash, count)).or_default().push(key);
        }
        let (mut groups, mut first) = (Vec::new(), 0);
        for (partition, members) in members {
            (first..).zip(&members).for_each(|(place, &key)| places[key] = place);
            let mut keys =
                Vec::from_iter(members.iter().map(|&key| std::mem::take(&mut keys[key])));
            keys.resize(keys.len().next_power_of_two(), STAND_IN.to_vec());
            first += keys.len();
            groups.push(Group { partition: Some(partition), keys });
        }
        if groups.is_empty() {
            // An intersection of no items still needs a receipt.
            groups.push(Group { partition: Some(0), keys: Vec::new() });
        }
        Self { groups, order: Order { asked, places } }
    }

    /// No items, and one stand-in for each of these partitions.
    pub(crate) fn stand_ins(partitions: impl IntoIterator<Item = Option<u32>>) -> Self {
        let group = |partition| Group { partition, keys: vec![STAND_IN.to_vec()] };
        Self { groups: partitions.into_iter().map(group).collect(), ..Self::default() }
    }
}

impl Order {
    /// Takes something for each key of each group, and gives it for each of the items' keys.
    pub(crate) fn in_callers_order<T>(&self, fetched: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut fetched = Vec::from_iter(fetched.into_iter().map(Some));
        self.places.iter().map(|&place| fetched[place].take().expect("places differ")).collect()
    }
}
