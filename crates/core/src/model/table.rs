//! A group seen as a table, and the Arrow schema that goes with it.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Metadata, Schema, SchemaRef};

use crate::{Attribute, Attributes, Dimension, Group, Variable};

impl Group {
    /// A table read by rows, whose columns get one shared dimension in place of their own.
    pub fn table(mut columns: Vec<Variable>, rows: Option<u64>) -> Self {
        let mut name = String::from("row");
        while columns.iter().any(|column| column.name == name) {
            name.push('_');
        }
        let dimension = Dimension { name, size: rows, unlimited: true, anonymous: true };
        columns.iter_mut().for_each(|column| column.dimensions = vec![dimension.clone()]);
        Self { dimensions: vec![dimension], variables: columns, by_rows: true, ..Self::default() }
    }

    /// A table with this schema. Its key-value metadata becomes text attributes.
    pub fn from_schema(schema: &Schema, rows: Option<u64>) -> Self {
        let names = unique_names(schema.fields().iter().map(|field| field.name().clone()));
        let columns = schema.fields().iter().zip(names).map(|(field, name)| Variable {
            nullable: field.is_nullable(),
            attributes: attributes_of(field.metadata()),
            ..Variable::new(name, field.data_type().clone(), Vec::new())
        });
        Self { attributes: attributes_of(&schema.metadata), ..Self::table(columns.collect(), rows) }
    }

    /// One field per variable, with all attributes as text.
    pub fn schema(&self) -> SchemaRef {
        let fields: Vec<Field> = self.variables.iter().map(Variable::field).collect();
        Arc::new(Schema::new_with_metadata(fields, metadata_of(&self.attributes)))
    }

    /// The one dimension that all of the group's own variables have, if there is one.
    pub fn row_dimension(&self) -> Option<&Dimension> {
        let Some(first) = self.variables.first() else { return self.dimensions.first().filter(|_| self.by_rows) };
        let shared = first.dimensions.first()?;
        let has_it = |variable: &Variable| matches!(&variable.dimensions[..], [only] if only.name == shared.name);
        self.variables.iter().all(has_it).then_some(shared)
    }

    /// The number of rows, if this is a table and knows it.
    pub fn rows(&self) -> Option<u64> {
        self.row_dimension()?.size
    }

    /// Gives the table another number of rows. Its row groups no longer describe it, and go.
    pub fn set_rows(&mut self, rows: Option<u64>) {
        let used = self.variables.iter_mut().flat_map(|variable| &mut variable.dimensions);
        self.dimensions.iter_mut().chain(used).for_each(|dimension| dimension.size = rows);
        self.row_groups.clear();
    }
}

impl Variable {
    /// A nullable column for [`Group::table`].
    pub fn column(name: impl Into<String>, data_type: DataType) -> Self {
        Self { nullable: true, ..Self::new(name, data_type, Vec::new()) }
    }

    pub fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone(), self.nullable).with_metadata(metadata_of(&self.attributes))
    }
}

fn attributes_of(metadata: &Metadata) -> Attributes {
    metadata.iter().map(|(key, text)| (key.clone(), Attribute::text(text))).collect()
}

fn metadata_of(attributes: &Attributes) -> Metadata {
    attributes.iter().map(|(key, value)| (key.as_str(), value.to_text())).collect()
}

/// The names, with a blank one as `column_3` (by position, from 1) and a repeat of `a` as `a_2`.
pub fn unique_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let names: Vec<String> = names.into_iter().collect();
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut repeats = std::collections::HashMap::new();
    let rename = |(position, name): (usize, &String)| {
        let repeat: &mut usize = repeats.entry(name.clone()).or_default();
        *repeat += 1;
        if *repeat == 1 && !name.is_empty() {
            return name.clone();
        }
        let mut free = if name.is_empty() { format!("column_{}", position + 1) } else { format!("{name}_{repeat}") };
        while !taken.insert(free.clone()) {
            free.push('_');
        }
        free
    };
    names.iter().enumerate().map(rename).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn blank_and_repeated_names_never_take_a_real_one() {
        assert_eq!(super::unique_names(["a", "", "a", "a_2"].map(String::from)), ["a", "column_2", "a_2_", "a_2"]);
    }
}
