//! Runs: sorted records, in memory or in the scratch file, with an index of their blocks.

use std::ops::Range;

use anyhow::Result;

use super::layout::{Header, LONGEST_HEADER, SLACK};
use super::mapping::LEAST_MAPPED;
use super::pages::{Pages, SharedPages};
use super::scratch::ScratchFile;

/// Only a block of one record is longer.
pub const LARGEST_BLOCK: usize = 256 << 10;

/// A buffer for reading may be this much longer than it need be.
const KEPT_BYTES: usize = 256 << 10;

/// Whole records of one partition, the first of which is no repeat.
#[derive(Clone, Copy)]
pub struct Block {
    /// In the run's memory, or in the scratch file.
    pub offset: u64,
    pub len: usize,
}

impl Block {
    pub fn end(self) -> u64 {
        self.offset + self.len as u64
    }
}

/// A run's share of one partition. It is never empty.
pub struct Section {
    pub partition: u32,
    pub blocks: Range<usize>,
    pub records: u64,
    pub bytes: u64,
}

pub struct Run {
    /// With none, the blocks are in the scratch file.
    pub memory: Option<SharedPages>,
    /// The bytes that `memory` and the index take, if it is in memory.
    pub resident: usize,
    pub blocks: Vec<Block>,
    pub sections: Vec<Section>,
    pub longest_block: usize,
}

impl Run {
    pub fn section(&self, partition: u32) -> Option<&Section> {
        let found = self.sections.binary_search_by_key(&partition, |section| section.partition);
        found.ok().map(|index| &self.sections[index])
    }

    /// The `len` bytes at `offset`, with slack after them; read into `buffer` if need be.
    pub fn read<'a>(
        &'a self,
        file: &ScratchFile,
        offset: u64,
        len: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        if let Some(memory) = &self.memory {
            return Ok(memory.get(offset as usize..offset as usize + len + SLACK));
        }
        if !(len + SLACK..len + KEPT_BYTES).contains(&buffer.len()) {
            // Freed first, so that a long record is never held twice.
            *buffer = Vec::new();
            *buffer = vec![0; len + SLACK];
        }
        file.read(offset, &mut buffer[..len])?;
        Ok(buffer)
    }

    /// Whether it has `bytes` at `offset`.
    pub fn holds(&self, file: &ScratchFile, offset: u64, bytes: &[u8]) -> Result<bool> {
        match &self.memory {
            Some(memory) => Ok(memory.get(offset as usize..offset as usize + bytes.len()) == bytes),
            None => file.holds(offset, bytes),
        }
    }

    /// Gives back its part of the scratch file, or returns its memory.
    pub fn release(self, file: &ScratchFile) -> Option<Pages> {
        if self.memory.is_none() {
            for stretch in self.blocks.chunk_by(|a, b| a.end() == b.offset) {
                let start = stretch[0].offset;
                file.release(start, stretch[stretch.len() - 1].end() - start);
            }
        }
        self.memory.map(SharedPages::into_pages)
    }
}

/// Makes a run, which stays in memory unless it outgrows the writer's buffer. In the file too, a very
/// long block has slack after it, since a cursor maps it.
pub struct RunWriter<'a> {
    file: &'a ScratchFile,
    buffer: Pages,
    len: usize,
    /// Where the open block starts in the buffer, and where it is full. They are equal when no
    /// block is open.
    block: Range<usize>,
    block_bytes: usize,
    blocks: Vec<Block>,
    /// How many blocks are in the file.
    flushed: usize,
    sections: Vec<Section>,
    /// The open section.
    partition: u32,
    records: u64,
}

impl<'a> RunWriter<'a> {
    /// The end of `buffer` is slack.
    pub fn new(file: &'a ScratchFile, buffer: Pages, block_bytes: usize) -> Self {
        Self {
            file,
            buffer,
            len: 0,
            block: 0..0,
            block_bytes,
            blocks: Vec::new(),
            flushed: 0,
            sections: Vec::new(),
            partition: 0,
            records: 0,
        }
    }

    /// Partitions come in ascending order.
    pub fn start_partition(&mut self, partition: u32) {
        self.close_block();
        if self.records > 0 {
            let blocks = self.sections.last().map_or(0, |last| last.blocks.end)..self.blocks.len();
            let bytes = self.blocks[blocks.clone()].iter().map(|block| block.len as u64).sum();
            let records = std::mem::take(&mut self.records);
            self.sections.push(Section { partition: self.partition, blocks, records, bytes });
        }
        self.partition = partition;
    }

    /// Adds a record. It `repeats` only if its key is that of the one before.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8], repeats: bool) -> Result<()> {
        let header = Header::new(key.len(), value.len(), repeats);
        if self.len + header.record_len() > self.block.end {
            return self.push_in_new_block(key, value);
        }
        header.write_record(&mut self.buffer[self.len..], key, value);
        self.len += header.record_len();
        self.records += 1;
        Ok(())
    }

    /// Adds the record that is stored at the start of `bytes`.
    #[inline(always)]
    pub fn push_stored(&mut self, bytes: &[u8], repeats: bool) -> Result<()> {
        let header = Header::read(bytes);
        let len = header.record_len();
        if repeats || self.len + len > self.block.end {
            let (key, value) = bytes[header.len..len].split_at(header.key_len);
            return self.push(key, value, repeats);
        }
        let room = &mut self.buffer[self.len..];
        if len <= SLACK {
            room[..SLACK].copy_from_slice(&bytes[..SLACK]);
        } else {
            room[..len].copy_from_slice(&bytes[..len]);
        }
        self.len += len;
        self.records += 1;
        Ok(())
    }

    #[cold]
    fn push_in_new_block(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.close_block();
        let header = Header::new(key.len(), value.len(), false);
        let (len, capacity) = (header.record_len(), self.buffer.len() - SLACK);
        if self.len + len > capacity {
            self.flush()?;
        }
        self.records += 1;
        if len > capacity {
            let mut bytes = [0; LONGEST_HEADER];
            header.write(&mut bytes);
            let offset = self.file.append(&[&bytes[..header.len], key, value, &[0; SLACK]])?;
            self.blocks.push(Block { offset, len });
            self.flushed += 1;
        } else {
            header.write_record(&mut self.buffer[self.len..], key, value);
            self.block = self.len..capacity.min(self.len + self.block_bytes);
            self.len += len;
        }
        Ok(())
    }

    fn close_block(&mut self) {
        if self.len > self.block.start {
            self.blocks
                .push(Block { offset: self.block.start as u64, len: self.len - self.block.start });
        }
        self.block = self.len..self.len;
    }

    fn flush(&mut self) -> Result<()> {
        let has_long = self.blocks[self.flushed..].iter().any(|block| block.len >= LEAST_MAPPED);
        let start =
            self.file.append(&[&self.buffer[..self.len + if has_long { SLACK } else { 0 }]])?;
        self.blocks[self.flushed..].iter_mut().for_each(|block| block.offset += start);
        (self.flushed, self.len, self.block) = (self.blocks.len(), 0, 0..0);
        Ok(())
    }

    /// Ends the run, in the scratch file if `spill` or if some of it is there already.
    pub fn finish(mut self, spill: bool) -> Result<Run> {
        self.start_partition(0);
        self.blocks.shrink_to_fit();
        self.sections.shrink_to_fit();
        let (memory, resident) = if spill || self.flushed > 0 {
            self.flush()?;
            (None, 0)
        } else {
            let (memory, bytes) = self.buffer.shrink(self.len + SLACK)?;
            let index = size_of_val(&*self.blocks) + size_of_val(&*self.sections);
            (Some(SharedPages::new(memory)), bytes + index)
        };
        let longest_block = self.blocks.iter().map(|block| block.len).max().unwrap_or(0);
        Ok(Run { memory, resident, blocks: self.blocks, sections: self.sections, longest_block })
    }
}
