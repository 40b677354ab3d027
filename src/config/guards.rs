//! The `auth` and `tls` tables. An empty value in them is an error, since it would silently switch
//! a protection off.

use std::path::{Path, PathBuf};

use reqwest::Url;

use super::Credentials;
use crate::document::{Field, Fields, Result};
use crate::net::{ClientTls, KeyPair, Secret};

/// A secret in a file or in an environment variable. It must be readable now.
pub(super) fn read_secret(
    fields: &mut Fields<'_>,
    [file, variable]: [&'static str; 2],
    folder: &Path,
) -> Result<Option<Secret>> {
    let file_field = fields.get(&[file])?;
    let variable_field = fields.get(&[variable])?;
    let (secret, field) = match (file_field, variable_field) {
        (None, None) => return Ok(None),
        (Some(field), None) => (Secret::File(folder.join(field.text()?)), field),
        (None, Some(field)) => (Secret::Variable(field.text()?.into()), field),
        (Some(field), Some(_)) => {
            return Err(field.invalid(format!("`{variable}` is set too; keep one")));
        }
    };
    // A template that fills in one of the two leaves the other empty.
    fields.accept_blank(&[file, variable]);
    if let Err(error) = secret.reveal() {
        return Err(field.invalid(format!("{error:#}")));
    }
    Ok(Some(secret))
}

pub(super) fn read_credentials(
    auth: &mut Fields<'_>,
    folder: &Path,
) -> Result<Option<Credentials>> {
    const TOKEN: [&str; 2] = ["token_file", "token_env"];
    const PASSWORD: [&str; 2] = ["password_file", "password_env"];
    let token = read_secret(auth, TOKEN, folder)?;
    let password = read_secret(auth, PASSWORD, folder)?;
    let username = auth.get(&["username"])?;
    let credentials = match (username, password, token) {
        (None, None, None) => return Ok(None),
        (None, None, Some(token)) => Credentials::Bearer(token),
        (Some(username), Some(password), None) => Credentials::Basic {
            username: username.text()?.into(),
            password,
        },
        (Some(username), ..) => {
            return Err(username
                .invalid("goes with `password_file` or `password_env`, and not with a token"));
        }
        (None, Some(_), _) => return Err(auth.invalid("`username` is missing")),
    };
    // A template that fills in one kind of credentials leaves the other kind empty.
    auth.accept_blank(&["username"]);
    auth.accept_blank(&TOKEN);
    auth.accept_blank(&PASSWORD);
    Ok(Some(credentials))
}

/// Takes the user name and password out of a URL, so that it can be shown.
pub(super) fn take_login(url: &mut Url) -> Option<(String, String)> {
    let username = percent_decode(url.username());
    let password = percent_decode(url.password().unwrap_or_default());
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    if username.is_empty() && password.is_empty() {
        return None;
    }
    Some((username, password))
}

fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

pub(super) fn read_client_tls(tls: &mut Fields<'_>, folder: &Path) -> Result<ClientTls> {
    let identity = read_identity(tls, folder)?;
    let ca = tls.read(&["ca_file"], |field| read_ca_file(field, folder))?;
    let insecure = tls.flag(&["insecure"])?;
    tls.accept_blank(&["insecure"]);
    Ok(ClientTls {
        ca,
        identity,
        insecure,
    })
}

/// The client's own certificate, for a scheduler that asks for one.
fn read_identity(tls: &mut Fields<'_>, folder: &Path) -> Result<Option<KeyPair>> {
    let Some((cert, key)) = read_key_pair(tls, folder)? else {
        return Ok(None);
    };
    let pair = KeyPair::read(&cert, &key).map_err(|error| tls.invalid(format!("{error:#}")))?;
    Ok(Some(pair))
}

fn read_ca_file(field: &Field<'_>, folder: &Path) -> Result<Vec<u8>> {
    let file = read_path(field, folder)?;
    std::fs::read(&file)
        .map_err(|error| field.invalid(format!("cannot read {}: {error}", file.display())))
}

/// The files of a certificate chain and its key.
pub(super) fn read_key_pair(
    tls: &mut Fields<'_>,
    folder: &Path,
) -> Result<Option<(PathBuf, PathBuf)>> {
    let cert = tls.read(&["cert_file"], |field| read_path(field, folder))?;
    let key = tls.read(&["key_file"], |field| read_path(field, folder))?;
    match (cert, key) {
        (None, None) => Ok(None),
        (Some(_), None) => Err(tls.invalid("`key_file` is missing or empty")),
        (None, Some(_)) => Err(tls.invalid("`cert_file` is missing or empty")),
        (Some(cert), Some(key)) => Ok(Some((cert, key))),
    }
}

fn read_path(field: &Field<'_>, folder: &Path) -> Result<PathBuf> {
    let text = field.text()?;
    // An error about such a "path" would print the key.
    if text.contains("-----BEGIN") {
        return Err(field.invalid("expected the path of a PEM file, not its content"));
    }
    Ok(folder.join(text))
}
