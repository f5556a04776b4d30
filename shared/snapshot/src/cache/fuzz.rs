//! The properties that must hold for any bytes in the cache.

use bytestring::ByteString;
use headgate_table::fuzz::{CONFIGURATION, FILES};
use headgate_table::prune::Ranges;
use headgate_table::{DataFile, Order, pack, unpack};

use super::file_list::FileList;
use super::segment::{Columns, Segment};

/// Feeds the bytes to each decoder: as they are, past the checksum, and as changes to a valid segment.
pub fn segments(bytes: &[u8]) {
    drop(unpack::<Columns>(bytes));
    drop((postcard::from_bytes::<FileList>(bytes), postcard::from_bytes::<Vec<Segment>>(bytes)));
    let sound = Columns::of(&*FILES);
    let changed = |mut sound: Vec<u8>| {
        sound.iter_mut().zip(bytes).for_each(|(byte, change)| *byte ^= change);
        sound
    };
    if let Ok(Ok(packed)) = pack(&sound).map(|packed| unpack::<Columns>(&changed(packed.into()))) {
        assert_eq!(packed.0.files(None), sound.files(None));
    }
    let stats = ByteString::from(String::from_iter(FILES.iter().filter_map(DataFile::stats)));
    for plain in [bytes, &changed(postcard::to_stdvec(&sound).unwrap_or_default())] {
        let Ok(columns) = postcard::from_bytes::<Columns>(plain) else { continue };
        for (config, files) in CONFIGURATION.iter().zip(columns.files(Some(&stats))) {
            drop(Ranges::of(&config.schema, &files, |_| {}));
            files.iter().for_each(|file| drop(Order::of(&config.schema).sort_key(file)));
            assert_eq!(Columns::of(&files).files(Some(&stats)), Some(files));
        }
    }
}

#[test]
fn every_change_of_one_byte_passes() {
    for length in 0..160 {
        for change in [0, 1, 0x80, 0xff] {
            segments(&[vec![0; length], vec![change]].concat());
        }
    }
}
