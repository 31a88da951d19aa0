//! Parquet's typed values as text.

use chrono::{DateTime, Utc};
use parquet::basic::{LogicalType, TimeUnit};
use parquet::record::Field;
use serde_json::Value;

use crate::formats::typed;

/// About the length of a value's text, without making that text.
pub(super) fn size(field: &Field) -> usize {
    1 + match field {
        Field::Str(text) => text.len(),
        Field::Bytes(bytes) => bytes.len(),
        Field::Decimal(decimal) => decimal.data().len(),
        Field::Group(row) => row.get_column_iter().map(|(name, it)| name.len() + size(it)).sum(),
        Field::ListInternal(list) => list.elements().iter().map(size).sum(),
        Field::MapInternal(map) => map.entries().iter().map(|(key, it)| size(key) + size(it)).sum(),
        _ => 0,
    }
}

pub(super) fn is_exact(field: &Field) -> bool {
    match *field {
        Field::Double(number) => typed::is_exact(number),
        Field::Float(_) | Field::Float16(_) => false,
        _ => true,
    }
}

pub(super) fn text(field: &Field, logical: Option<&LogicalType>) -> String {
    let moment = |utc: Option<DateTime<Utc>>| {
        utc.map_or_else(|| "out of range".to_owned(), |utc| typed::moment(utc.naive_utc()))
    };
    match (field, logical) {
        (Field::Null, _) => String::new(),
        (Field::Str(text), _) => text.clone(),
        (Field::Float(number), _) => number.to_string(),
        (Field::Double(number), _) => number.to_string(),
        (Field::Decimal(_), _) => field.to_string().trim_end_matches('.').to_owned(),
        (&Field::TimestampMillis(count), _) => moment(DateTime::from_timestamp_millis(count)),
        (&Field::TimestampMicros(count), _) => moment(DateTime::from_timestamp_micros(count)),
        (&Field::Long(count), Some(LogicalType::Timestamp(stamp)))
            if stamp.unit == TimeUnit::NANOS =>
        {
            moment(Some(DateTime::from_timestamp_nanos(count)))
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
            groups.map(|group| hex::encode(&bytes.data()[group])).join("-")
        }
        (Field::Bytes(bytes), _) => hex::encode(bytes.data()),
        (Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_), _) => json(field),
        _ => field.to_string(),
    }
}

/// Writes a value as it would read in JSON Lines, with fields in their order.
fn json(field: &Field) -> String {
    let member = |name: String, value| format!("{}:{}", Value::from(name), json(value));
    let object = |members: Vec<String>| format!("{{{}}}", members.join(","));
    match field {
        Field::Null => "null".to_owned(),
        Field::ListInternal(list) => {
            format!("[{}]", list.elements().iter().map(json).collect::<Vec<_>>().join(","))
        }
        Field::Group(row) => {
            object(row.get_column_iter().map(|(name, value)| member(name.clone(), value)).collect())
        }
        Field::MapInternal(map) => object(
            map.entries().iter().map(|(key, value)| member(text(key, None), value)).collect(),
        ),
        Field::Str(_) | Field::Bytes(_) => Value::from(text(field, None)).to_string(),
        _ => match text(field, None) {
            bare if serde_json::from_str::<Value>(&bare).is_ok() => bare,
            other => Value::from(other).to_string(),
        },
    }
}
