//! What was seen at one place in the records, and the plan that holds all of it.
//!
//! An element with attributes or children is a struct, and one that repeats inside its parent is a list.

use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::arrow::datatypes::{DataType, Field, Fields};
use tabgrid_core::{Error, Result, unique_names};
use tabgrid_infer::{Guess, Reading, Spelling};

use crate::names::unescape;
use crate::records::Element;

/// The key of a struct's member that holds the element's own text. No element has this name.
pub(crate) const OWN_TEXT: &str = "";
const MOST_MEMBERS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Shape {
    guess: Guess,
    has_words: bool,
    repeats: bool,
    members: IndexMap<String, Shape>,
    /// How many elements were seen here, and the number of the parent that last had one.
    count: u64,
    last_parent: u64,
}

pub(crate) enum Plan {
    Text(Reading),
    List(Box<Plan>),
    /// By the members' keys: their names as written, after `@` for attributes.
    Struct(Arc<IndexMap<String, Plan>>, Fields),
}

impl Shape {
    pub fn observe(&mut self, element: Element<'_>, spelling: &Spelling) -> Result<()> {
        self.count += 1;
        self.has_words |= element.has_words();
        if let Some(text) = element.text().filter(|_| element.has_words() || !element.has_members()) {
            self.guess.observe_quoted(text.as_bytes(), spelling);
        }
        for (expected, member) in element.members().enumerate() {
            let position = position(&self.members, member.name(), expected)
                .unwrap_or_else(|| self.members.insert_full(member.name().into(), Self::default()).0);
            let shape = &mut self.members[position];
            shape.repeats |= std::mem::replace(&mut shape.last_parent, self.count) == self.count;
            shape.observe(member, spelling)?;
        }
        if self.members.len() > MOST_MEMBERS {
            return Err(Error::refused(format!("the records have more than {MOST_MEMBERS} different names")));
        }
        Ok(())
    }

    /// The plan of a struct named `name`. `chosen` gives the type that the user wants for one of its members.
    pub fn members(
        &self,
        name: &str,
        spelling: &Spelling,
        chosen: &[(String, DataType)],
    ) -> (IndexMap<String, Plan>, Fields) {
        let own = Self { guess: self.guess, ..Self::default() };
        let members = self.members.iter().map(|(key, shape)| (key.as_str(), shape));
        let members: Vec<_> = members.chain(self.has_words.then_some((OWN_TEXT, &own))).collect();
        let shown = |key: &str| unescape(if key == OWN_TEXT { name } else { key.trim_start_matches('@') });
        let names = unique_names(members.iter().map(|(key, _)| shown(key)));
        let plan = |((key, shape), name): (&(&str, &Self), &String)| {
            let to = chosen.iter().find(|(other, _)| other == name).map(|(_, to)| to);
            (key.to_string(), shape.plan(key, spelling, to))
        };
        let plans: IndexMap<_, _> = members.iter().zip(&names).map(plan).collect();
        let fields =
            names.iter().zip(plans.values()).map(|(name, plan)| Field::new(name, plan.data_type(), true)).collect();
        (plans, fields)
    }

    fn plan(&self, name: &str, spelling: &Spelling, chosen: Option<&DataType>) -> Plan {
        let one = match chosen.filter(|to| !self.repeats && !to.is_nested()) {
            _ if !self.members.is_empty() => {
                let (plans, fields) = self.members(name, spelling, &[]);
                Plan::Struct(Arc::new(plans), fields)
            }
            Some(to) => Plan::Text(Reading::forced(to, self.guess, spelling)),
            None => Plan::Text(self.guess.reading(spelling)),
        };
        if self.repeats { Plan::List(Box::new(one)) } else { one }
    }
}

/// The position of `key`, which is usually the `expected` one.
pub(crate) fn position<T>(members: &IndexMap<String, T>, key: &str, expected: usize) -> Option<usize> {
    let is_expected = members.get_index(expected).is_some_and(|(name, _)| name == key);
    if is_expected { Some(expected) } else { members.get_index_of(key) }
}

impl Plan {
    fn data_type(&self) -> DataType {
        match self {
            Self::Text(reading) => reading.data_type().clone(),
            Self::List(items) => DataType::new_list(items.data_type(), true),
            Self::Struct(_, fields) => DataType::Struct(fields.clone()),
        }
    }
}
