//! Finding chosen paths in a line, in one pass that also checks all of it.

use wide::u8x32;

use super::Kind;
use super::paths::{NodeId, Tree};
use super::syntax::{self, Expected, Fault, byte};
use super::template::Template;
use crate::record::bad::BadRecord;
use crate::record::field::Field;

/// How many members of each object have their prefix remembered.
const REMEMBERED: usize = 256;

/// While there is no template, one is made of one line in so many.
const LINES_PER_TEMPLATE: u64 = 512;

/// A template is dropped once the lines that it does not fit lead those that it does by this many.
const PATIENCE: u32 = 32;

/// What a line has at one path.
///
/// The text of a string is exact, with its escapes decoded. That of a number, a boolean or a nested
/// value is its JSON. `Absent` and `Null` have empty text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub kind: Kind,
    /// Whether the text is in the caller's buffer. If not, it is in the line.
    pub is_decoded: bool,
    pub start: usize,
    pub end: usize,
}

impl Value {
    /// `decoded` is the buffer that was given to `Extractor::read`.
    #[inline(always)]
    pub fn text<'a>(self, line: Field<'a>, decoded: Field<'a>) -> Field<'a> {
        if self.is_decoded { decoded } else { line }.part(self.start, self.end)
    }
}

/// Reads the values at some paths, such as `a`, `a.b` and `a[0].c`, from lines of JSON.
///
/// If a line has a path twice, a key with a dot wins over nested keys, and otherwise the later wins.
#[derive(Clone)]
pub struct Extractor {
    tree: Tree,
    /// The node of each path.
    nodes: Vec<NodeId>,
    /// What was last found at each node.
    slots: Vec<Slot>,
    /// For each node, the prefixes in the last object there. The next most likely repeats them.
    prefixes: Vec<Vec<Prefix>>,
    /// Counts the lines. A slot from an earlier line is absent, so no slot needs to be cleared.
    line_number: u64,
    /// The place of a member that no path starts with, and whether it is the first.
    other_key: Option<(usize, bool)>,
    /// With the `other_key` of its own line.
    template: Option<(Template, Option<(usize, bool)>)>,
    patience: u32,
    /// How many lines have been parsed in full.
    parsed: u64,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    line_number: u64,
    start: usize,
    len: u32,
    kind: Kind,
    is_decoded: bool,
    depth: u8,
    is_wanted: bool,
}

impl Slot {
    #[inline(always)]
    fn set(&mut self, value: Value, line_number: u64, depth: u32) {
        let Value { kind, is_decoded, start, end } = value;
        if self.line_number != line_number || depth as u8 <= self.depth {
            let (len, depth) = ((end - start) as u32, depth as u8);
            *self = Self { line_number, start, len, kind, is_decoded, depth, ..*self };
        }
    }
}

/// What stands between two values of an object, such as `,"rate":`.
#[derive(Clone, Copy)]
struct Prefix {
    text: [u8; 32],
    /// It may be more than 32, and then the prefix never matches.
    len: u32,
    /// The node of the key; 0 if the key leads to no path.
    node: NodeId,
}

impl Extractor {
    pub fn new(paths: &[impl AsRef<[u8]>]) -> Self {
        let mut tree = Tree::new();
        let nodes: Vec<_> = paths.iter().map(|path| tree.add(path.as_ref())).collect();
        let mut slots = vec![Slot::default(); tree.node_count()];
        nodes.iter().for_each(|&node| slots[node as usize].is_wanted = true);
        let prefixes = vec![Vec::new(); tree.node_count()];
        Self {
            tree,
            nodes,
            slots,
            prefixes,
            line_number: 0,
            other_key: None,
            template: None,
            patience: 0,
            parsed: 0,
        }
    }

    /// Reads a line, in time that does not depend on the number of paths. Wanted strings that have
    /// escapes are decoded and appended to `decoded`.
    #[inline(always)]
    pub fn read(&mut self, line: Field<'_>, decoded: &mut Vec<u8>) -> Result<(), BadRecord> {
        if let Some((template, other_key)) = &mut self.template {
            self.line_number += 1;
            let (slots, line_number) = (&mut self.slots[..], self.line_number);
            if template.read(
                line,
                #[inline(always)]
                move |node, value| slots[node].set(value, line_number, 0),
            ) {
                (self.other_key, self.patience) = (*other_key, PATIENCE.min(self.patience + 1));
                return Ok(());
            }
            self.patience -= 1;
            self.template.take_if(|_| self.patience == 0);
        }
        self.parse(line, decoded)?;
        self.parsed += 1;
        if self.template.is_none() && self.parsed % LINES_PER_TEMPLATE == 2 {
            self.make_template(line);
        }
        Ok(())
    }

    #[cold]
    fn make_template(&mut self, line: Field<'_>) {
        let values =
            self.nodes.iter().enumerate().map(|(path, &node)| (node as usize, self.get(path)));
        let mut wanted: Vec<_> = values.filter(|(_, value)| value.kind != Kind::Absent).collect();
        wanted.sort_by_key(|(node, _)| *node);
        wanted.dedup_by_key(|(node, _)| *node);
        // Another line's array may have an item that this one lacks.
        let template = Template::of(line, &wanted, !self.tree.has_any_items());
        (self.template, self.patience) = (template.map(|it| (it, self.other_key)), PATIENCE);
    }

    #[inline(never)]
    fn parse(&mut self, line: Field<'_>, decoded: &mut Vec<u8>) -> Result<(), BadRecord> {
        self.line_number += 1;
        self.other_key = None;
        let start = syntax::skip_spaces(line, 0);
        let end = match byte(line, start) {
            b'{' => self.members(line, start, 0, 0, decoded),
            _ => Expected::Object.at(start),
        };
        end.and_then(|end| match syntax::skip_spaces(line, end) {
            end if end < line.len() => Expected::EndOfLine.at(end),
            _ => Ok(()),
        })
        .map_err(|fault| fault.explain(line))
    }

    /// What the last line had at the path with this number.
    #[inline(always)]
    pub fn get(&self, path: usize) -> Value {
        let Slot { line_number, start, len, kind, is_decoded, .. } =
            self.slots[self.nodes[path] as usize];
        if line_number != self.line_number {
            return Value::default();
        }
        Value { kind, is_decoded, start, end: start + len as usize }
    }

    /// A top-level key of `line`, which was the last one read, that no path starts with.
    #[inline]
    pub fn other_key(&mut self, line: Field<'_>) -> Option<Vec<u8>> {
        // A template tells only that there is one.
        self.other_key?;
        self.parse(line, &mut Vec::new()).ok()?;
        let (at, is_first) = self.other_key?;
        let (raw, _) = syntax::next_key(line, at, is_first).ok()??;
        let mut key = Vec::new();
        syntax::unescape(&raw, &mut key);
        Some(key)
    }

    #[inline(never)]
    fn object(
        &mut self,
        line: Field<'_>,
        start: usize,
        parent: NodeId,
        depth: u32,
        decoded: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        self.members(line, start, parent, depth, decoded)
    }

    #[inline(always)]
    fn members(
        &mut self,
        line: Field<'_>,
        start: usize,
        parent: NodeId,
        depth: u32,
        decoded: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        let (depth, mut at) = (syntax::deeper(depth, start)?, start);
        let mut member = 0;
        loop {
            (at, member) = self.usual_members(line, at, parent, member, depth);
            if byte(line, at) == b'}' {
                return Ok(at + 1);
            }
            let (node, next) = match self.prefixes[parent as usize].get(member) {
                Some(prefix) if prefix.starts(line.after(at)) => {
                    (prefix.node, at + prefix.len as usize)
                }
                _ => match self.learn(line, at, parent, member)? {
                    Some(found) => found,
                    None => break,
                },
            };
            let next = if byte(line, next) > b' ' { next } else { syntax::skip_spaces(line, next) };
            if node == 0 && parent == 0 {
                self.other_key = Some((at, member == 0));
            }
            (at, member) = (self.value(line, next, node, depth, decoded)?, member + 1);
        }
        Ok(syntax::past_closing(line, at, start))
    }

    /// Reads members for as long as each has the prefix of the last line, and a plain string or a
    /// whole number. Returns the place and the number of the member at which it stops.
    #[inline(always)]
    fn usual_members(
        &mut self,
        line: Field<'_>,
        at: usize,
        parent: NodeId,
        mut member: usize,
        depth: u32,
    ) -> (usize, usize) {
        let (slots, line_number, mut rest) =
            (&mut self.slots[..], self.line_number, line.after(at));
        for prefix in self.prefixes[parent as usize].get(member..).unwrap_or_default() {
            if !prefix.starts(rest) {
                break;
            }
            let text = rest.after(prefix.len as usize);
            let Some((kind, len)) = syntax::usual_value(text) else { break };
            let quote = usize::from(kind == Kind::String);
            if prefix.node != 0 {
                let start = line.len() - text.len() + quote;
                let value = Value { kind, is_decoded: false, start, end: start + len };
                slots[prefix.node as usize].set(value, line_number, depth);
            } else if parent == 0 {
                self.other_key = Some((line.len() - rest.len(), member == 0));
            }
            (rest, member) = (text.after(len + 2 * quote), member + 1);
        }
        (line.len() - rest.len(), member)
    }

    /// Reads the prefix of an object's member, and remembers it for the next line.
    #[inline(never)]
    fn learn(
        &mut self,
        line: Field<'_>,
        at: usize,
        parent: NodeId,
        member: usize,
    ) -> Result<Option<(NodeId, usize)>, Fault> {
        let Some((key, next)) = syntax::next_key(line, at, member == 0)? else { return Ok(None) };
        let node = if key.until_byte(b'\\') < key.len() {
            let mut plain = Vec::new();
            syntax::unescape(&key, &mut plain);
            self.tree.under_key(parent, &plain)
        } else {
            self.tree.under_key(parent, &key)
        };
        let node = node.unwrap_or(0);
        let prefix = Prefix { text: line.after(at).window(), len: (next - at) as u32, node };
        let prefixes = &mut self.prefixes[parent as usize];
        match prefixes.get_mut(member) {
            Some(old) => *old = prefix,
            None if member < REMEMBERED => prefixes.push(prefix),
            None => {}
        }
        Ok(Some((node, next)))
    }

    #[inline(never)]
    fn array(
        &mut self,
        line: Field<'_>,
        start: usize,
        parent: NodeId,
        depth: u32,
        decoded: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        let (depth, mut at, mut index) = (syntax::deeper(depth, start)?, start, 0);
        while let Some(next) = syntax::next_item(line, at, index == 0, b']')? {
            let node = self.tree.under_item(parent, index).unwrap_or(0);
            at = self.value(line, next, node, depth, decoded)?;
            index += 1;
        }
        Ok(syntax::past_closing(line, at, start))
    }

    #[inline(always)]
    fn value(
        &mut self,
        line: Field<'_>,
        at: usize,
        node: NodeId,
        depth: u32,
        decoded: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        if node == 0 {
            return Ok(syntax::value(line, at, depth)?.1);
        }
        let mut value = Value { kind: Kind::Nested, is_decoded: false, start: at, end: at };
        let next;
        if byte(line, at) == b'"' {
            let (end, has_escapes) = syntax::string(line, at + 1)?;
            (value.kind, value.start, value.end, next) = (Kind::String, at + 1, end, end + 1);
            if has_escapes && self.slots[node as usize].is_wanted {
                (value.is_decoded, value.start) = (true, decoded.len());
                syntax::unescape(&line[at + 1..end], decoded);
                value.end = decoded.len();
            }
        } else {
            (value.kind, next) = match byte(line, at) {
                b'{' if self.tree.has_keys(node) => {
                    (Kind::Nested, self.object(line, at, node, depth, decoded)?)
                }
                b'[' if self.tree.has_items(node) => {
                    (Kind::Nested, self.array(line, at, node, depth, decoded)?)
                }
                _ => syntax::value(line, at, depth)?,
            };
            value.end = if value.kind == Kind::Null { at } else { next };
        }
        self.slots[node as usize].set(value, self.line_number, depth);
        Ok(next)
    }
}

impl Prefix {
    #[inline(always)]
    fn starts(&self, text: Field<'_>) -> bool {
        let same = u8x32::from_array(text.window()).simd_eq(u8x32::from_array(self.text));
        (same.to_bitmask().trailing_ones() >= self.len) & (text.len() >= self.len as usize)
    }
}
