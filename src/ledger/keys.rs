//! Ed25519 keys, stored as PEM so that OpenSSL reads them too.

use crate::error::{Error, InFile, Result};
use crate::files;
use crate::protocol::name::names;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::{Path, PathBuf};

names! {
    /// Where a signing key came from. Anyone can derive one from the seed.
    pub(crate) KeySource "key source" { File = "file", Seed = "seed" }
}

impl KeySource {
    /// What must be said wherever such a signature is shown.
    pub fn caveat(self) -> Option<&'static str> {
        (self == Self::Seed).then_some(
            "The signing key was derived from the seed, so the signatures prove nothing about the author.",
        )
    }
}

pub(crate) struct Key {
    key: SigningKey,
    pub source: KeySource,
}

impl Key {
    /// The key in a file or, with none, the one that belongs to the seed.
    pub fn new(file: Option<&Path>, seed: u64) -> Result<Self> {
        let Some(path) = file else {
            let secret = Sha256::digest(format!("dvasim ledger key for seed {seed}"));
            return Ok(Self { key: SigningKey::from_bytes(&secret.into()), source: KeySource::Seed });
        };
        let key = SigningKey::from_pkcs8_pem(files::read_text(path)?.trim());
        let refusal = || {
            Error::new("this is not an Ed25519 private key in PEM form")
                .fix("make one with `dvasim keygen FILE`")
        };
        Ok(Self { key: key.map_err(|_| refusal().in_file(path))?, source: KeySource::File })
    }

    pub fn public_hex(&self) -> String {
        const_hex::encode(self.key.verifying_key())
    }

    pub fn sign_hex(&self, message: &[u8]) -> String {
        const_hex::encode(self.key.sign(message).to_bytes())
    }
}

pub(crate) fn read_public_key(path: &Path) -> Result<VerifyingKey> {
    let refusal = || {
        Error::new("this is not an Ed25519 public key in PEM form")
            .fix("give the FILE.pub that `dvasim keygen` wrote")
    };
    VerifyingKey::from_public_key_pem(files::read_text(path)?.trim()).map_err(|_| refusal().in_file(path))
}

/// Writes a new private key that only its owner can read, and its public key. Returns the second path.
pub(crate) fn generate_key(path: &Path) -> Result<PathBuf> {
    let mut secret_key = [0; 32];
    getrandom::fill(&mut secret_key).map_err(Error::new)?;
    let private =
        KeypairBytes { secret_key, public_key: None }.to_pkcs8_pem(LineEnding::LF).map_err(Error::new)?;
    let public = SigningKey::from_bytes(&secret_key)
        .verifying_key()
        .to_public_key_pem(LineEnding::LF)
        .map_err(Error::new)?;
    let public_path = path.with_added_extension("pub");
    if let Some(taken) = [path, &public_path].into_iter().find(|path| path.exists()) {
        return Err(Error::new("this file exists, and a key is never overwritten")
            .fix("choose another name")
            .in_file(taken));
    }
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .write(true)
        .create_new(true)
        .open(path)
        .and_then(|mut file| file.write_all(private.as_bytes()).and_then(|()| file.sync_all()))
        .in_file(path)?;
    files::Guard::default().create(&public_path)?.write_all(public.as_bytes()).in_file(&public_path)?;
    Ok(public_path)
}
