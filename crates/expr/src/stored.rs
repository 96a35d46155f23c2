//! The stored form of values and batches. Checkpoints hold it, so it must stay readable for good.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Batch, Column, ColumnBuilder, DataType, Value};

#[derive(Serialize, Deserialize)]
struct StoredValue {
    #[serde(rename = "type")]
    data_type: String,
    value: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredBatch {
    rows: usize,
    columns: Vec<StoredColumn>,
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    values: Vec<Option<String>>,
}

fn restore(text: Option<&str>, data_type: DataType) -> Result<Value, String> {
    text.map_or(Ok(Value::null(data_type)), |text| Value::from_exact_text(text, data_type))
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredValue { data_type: self.data_type.to_string(), value: self.to_exact_text() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        let stored = StoredValue::deserialize(deserializer)?;
        stored
            .data_type
            .parse()
            .and_then(|data_type| restore(stored.value.as_deref(), data_type))
            .map_err(Error::custom)
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let store = |(name, column): (&String, &Column)| StoredColumn {
            name: name.clone(),
            data_type: column.data_type.to_string(),
            values: (0..column.len()).map(|row| column.value(row).to_exact_text()).collect(),
        };
        let columns = self.names.iter().zip(&self.columns).map(store).collect();
        StoredBatch { rows: self.rows, columns }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Batch, D::Error> {
        let StoredBatch { rows, columns } = StoredBatch::deserialize(deserializer)?;
        let mut batch = Batch { rows, ..Batch::default() };
        for StoredColumn { name, data_type, values } in columns {
            if values.len() != rows {
                return Err(Error::custom(format!("column {name} has {} values for {rows} rows", values.len())));
            }
            let data_type = data_type.parse().map_err(Error::custom)?;
            let mut builder = ColumnBuilder::new(data_type, rows);
            for text in values {
                builder.push(&restore(text.as_deref(), data_type).map_err(Error::custom)?.datum);
            }
            batch.names.push(name);
            batch.columns.push(builder.finish());
        }
        Ok(batch)
    }
}
