//! This module makes one call to a Thrift service, in the binary protocol over a plain socket.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMessageIdentifier,
    TMessageType, TOutputProtocol, TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const DEEPEST: usize = 16;
const NOT_PLAIN_THRIFT: &str = "it did not answer in plain Thrift, and Headgate has no Kerberos, SASL or TLS. \
    Register each table's location with CREATE TABLE instead";

/// A `Value` is an argument or a reply. A struct's fields go by their numbers.
#[derive(Debug, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i32),
    List(TType, Vec<Self>),
    Map(Vec<(Self, Self)>),
    Struct(Vec<(i16, Self)>),
    /// A value of a type that no caller needs, or a field that is absent.
    Other,
}

impl Value {
    pub fn field(&self, number: i16) -> &Self {
        let Self::Struct(fields) = self else { return &Self::Other };
        fields.iter().find(|(own, _)| *own == number).map_or(&Self::Other, |(_, value)| value)
    }

    pub fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(_, items) = self { items } else { &[] }
    }

    pub fn text_map(&self) -> HashMap<String, String> {
        let Self::Map(entries) = self else { return HashMap::new() };
        entries.iter().map(|(key, value)| (key.text(), value.text())).collect()
    }

    fn kind(&self) -> TType {
        match self {
            Self::Text(_) => TType::String,
            Self::Integer(_) => TType::I32,
            Self::List(..) => TType::List,
            Self::Map(_) => TType::Map,
            Self::Struct(_) => TType::Struct,
            Self::Other => TType::Void,
        }
    }
}

/// Calls a method, and returns its reply: a struct with the result as field 0, or with an exception as a later field.
pub fn call(address: &str, method: &str, arguments: Vec<(i16, Value)>) -> Result<Value> {
    let socket = connect(address).context("cannot connect")?;
    socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
    socket.set_write_timeout(Some(REPLY_TIMEOUT))?;
    exchange(&socket, method, &Value::Struct(arguments)).map_err(|error| match error {
        thrift::Error::Application(refusal) => anyhow!("it refused {method}: {}", refusal.message),
        _ => anyhow!(NOT_PLAIN_THRIFT),
    })
}

fn connect(address: &str) -> std::io::Result<TcpStream> {
    let mut outcome = Err(std::io::ErrorKind::NotFound.into());
    for candidate in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
    }
    outcome
}

fn exchange(socket: &TcpStream, method: &str, arguments: &Value) -> thrift::Result<Value> {
    let mut output = TBinaryOutputProtocol::new(BufWriter::new(socket), true);
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
    write(&mut output, arguments)?;
    output.write_message_end()?;
    output.flush()?;

    let mut input = TBinaryInputProtocol::new(BufReader::new(socket), true);
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Err(thrift::Error::read_application_error_from_in_protocol(&mut input)?.into());
    }
    read(&mut input, TType::Struct, 0)
}

fn write(output: &mut impl TOutputProtocol, value: &Value) -> thrift::Result<()> {
    match value {
        Value::Text(text) => output.write_string(text),
        Value::Integer(number) => output.write_i32(*number),
        Value::List(kind, items) => {
            let size =
                items.len().try_into().map_err(|_| new_protocol_error(ProtocolErrorKind::SizeLimit, "too long"))?;
            output.write_list_begin(&TListIdentifier::new(*kind, size))?;
            items.iter().try_for_each(|item| write(output, item))?;
            output.write_list_end()
        }
        Value::Struct(fields) => {
            output.write_struct_begin(&TStructIdentifier::new(""))?;
            for (number, field) in fields {
                output.write_field_begin(&TFieldIdentifier::new("", field.kind(), *number))?;
                write(output, field)?;
                output.write_field_end()?;
            }
            output.write_field_stop()?;
            output.write_struct_end()
        }
        Value::Map(_) | Value::Other => Err(new_protocol_error(ProtocolErrorKind::NotImplemented, "no such argument")),
    }
}

fn read(input: &mut impl TInputProtocol, kind: TType, depth: usize) -> thrift::Result<Value> {
    if depth > DEEPEST {
        return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "the reply nests too deep"));
    }
    Ok(match kind {
        TType::String => Value::Text(String::from_utf8_lossy(&input.read_bytes()?).into_owned()),
        TType::List => {
            let list = input.read_list_begin()?;
            let items = (0..list.size).map(|_| read(input, list.element_type, depth + 1));
            let items = items.collect::<thrift::Result<_>>()?;
            input.read_list_end()?;
            Value::List(list.element_type, items)
        }
        TType::Map => {
            let map = input.read_map_begin()?;
            let [key, value] = [map.key_type, map.value_type].map(|kind| kind.unwrap_or(TType::Void));
            let entries = (0..map.size).map(|_| Ok((read(input, key, depth + 1)?, read(input, value, depth + 1)?)));
            let entries = entries.collect::<thrift::Result<_>>()?;
            input.read_map_end()?;
            Value::Map(entries)
        }
        TType::Struct => {
            input.read_struct_begin()?;
            let mut fields = Vec::new();
            loop {
                let field = input.read_field_begin()?;
                if field.field_type == TType::Stop {
                    break;
                }
                fields.push((field.id.unwrap_or_default(), read(input, field.field_type, depth + 1)?));
                input.read_field_end()?;
            }
            input.read_struct_end()?;
            Value::Struct(fields)
        }
        other => input.skip(other).map(|()| Value::Other)?,
    })
}

#[test]
fn a_reply_nests_sixteen_deep() {
    let read_nested = |depth| {
        let value = (0..depth).fold(Value::Text("é".into()), |inner, _| Value::Struct(vec![(1, inner)]));
        let mut bytes = Vec::new();
        write(&mut TBinaryOutputProtocol::new(&mut bytes, true), &value).unwrap();
        read(&mut TBinaryInputProtocol::new(&bytes[..], true), TType::Struct, 0).map(|read| read == value).ok()
    };
    assert_eq!([16, 17].map(read_nested), [Some(true), None]);
}
