//! Encrypts a notification so that only its browser can read it, as RFC 8291 lays down.

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};

/// Every push service takes a message of this size, which is one record.
const RECORD_BYTES: u32 = 4_096;
const LAST_RECORD_MARK: u8 = 2;

/// `browser_key` and `secret` are the `p256dh` and the `auth` of a subscription.
pub fn encrypt(message: &[u8], browser_key: &[u8], secret: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let (private_key, mut salt) = (PrivateKey::generate(&ECDH_P256)?, [0; 16]);
    aws_lc_rs::rand::fill(&mut salt)?;
    let own_key = private_key.compute_public_key()?;
    let context = [b"WebPush: info\0", browser_key, own_key.as_ref()].concat();
    let peer = UnparsedPublicKey::new(&ECDH_P256, browser_key);
    let material = agreement::agree(&private_key, peer, Unspecified, |shared| {
        derive(secret, shared, &context)
    })?;
    let key = derive(&salt, &material, b"Content-Encoding: aes128gcm\0")?;
    let nonce = derive(&salt, &material, b"Content-Encoding: nonce\0")?;

    let mut record = [message, &[LAST_RECORD_MARK]].concat();
    let (key, nonce) = (
        UnboundKey::new(&AES_128_GCM, &key[..16])?,
        Nonce::try_assume_unique_for_key(&nonce[..12])?,
    );
    LessSafeKey::new(key).seal_in_place_append_tag(nonce, Aad::empty(), &mut record)?;
    let key_length = [own_key.as_ref().len() as u8];
    Ok([&salt[..], &RECORD_BYTES.to_be_bytes(), &key_length, own_key.as_ref(), &record].concat())
}

/// HKDF's first block. A shorter key is the start of it.
fn derive(salt: &[u8], material: &[u8], context: &[u8]) -> Result<[u8; 32], Unspecified> {
    let mut block = [0; 32];
    Salt::new(HKDF_SHA256, salt)
        .extract(material)
        .expand(&[context], HKDF_SHA256)?
        .fill(&mut block)?;
    Ok(block)
}
