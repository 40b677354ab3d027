//! How many ports Aurora's client asks for (`AuroraConfig.ports`, `PortResolver`).

use foldhash::{HashMap, HashSet};

use crate::document::{Error, Field, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Port<'a> {
    /// Aurora allocates it, unless the portmap makes it an alias.
    Named(&'a str),
    /// A number in the portmap. Only there: in `{{thermos.ports[8080]}}`, 8080 is a name like any
    /// other.
    Static,
}

type Portmap<'a> = HashMap<&'a str, Port<'a>>;

/// One port for each distinct name that the processes' references and the portmap's values resolve
/// to.
pub(super) fn count(processes: &[Field<'_>], announce: Option<&Field<'_>>) -> Result<u64> {
    let mut portmap = match announce {
        Some(announce) => read_portmap(announce)?,
        None => Portmap::default(),
    };
    let texts = processes.iter().flat_map(Field::scalars);
    let mut wanted: Vec<_> = texts.flat_map(references).map(Port::Named).collect();
    wanted.extend(portmap.values());

    let mut allocated = HashSet::default();
    for port in wanted {
        allocated.insert(resolve(port, &mut portmap)?);
    }
    allocated.remove(&Port::Static);
    Ok(allocated.len() as u64)
}

/// The name in each `{{thermos.ports[name]}}`.
fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("{{").skip(1).filter_map(|reference| {
        let rest = reference.trim_start().strip_prefix("thermos.ports[")?;
        rest.split(']').next()
    })
}

/// Follows aliases to their end. A chain that is longer than the portmap has a loop in it.
fn resolve<'a>(mut port: Port<'a>, portmap: &mut Portmap<'a>) -> Result<Port<'a>> {
    let mut aliases = Vec::new();
    while let Port::Named(name) = port
        && let Some(&target) = portmap.get(name)
    {
        if aliases.len() > portmap.len() {
            return Err(Error::invalid(
                "announce.portmap",
                format!("`{name}` is its own alias"),
            ));
        }
        aliases.push(name);
        port = target;
    }
    // Point every alias at its end, so that a long chain is walked once.
    portmap.extend(aliases.into_iter().map(|alias| (alias, port)));
    Ok(port)
}

fn read_portmap<'a>(announce: &Field<'a>) -> Result<Portmap<'a>> {
    let mut fields = announce.fields()?;
    let primary = fields
        .read(&["primary_port"], Field::text)?
        .unwrap_or("http");
    let entries = fields.read(&["portmap"], Field::entries)?;
    fields.ignore(&["zk_path"]);
    fields.finish_strictly()?;

    let Some(entries) = entries else {
        return Ok(Portmap::from_iter([("aurora", port_for(primary, primary))]));
    };
    let mut portmap = Portmap::default();
    for (name, target) in entries {
        portmap.insert(name, port_for(target.text()?, primary));
    }
    Ok(portmap)
}

/// What a value in the portmap stands for.
fn port_for<'a>(target: &'a str, primary: &'a str) -> Port<'a> {
    let target = match target {
        "{{primary_port}}" => primary,
        other => other,
    };
    if target.parse::<i64>().is_ok() {
        Port::Static
    } else {
        Port::Named(target)
    }
}
