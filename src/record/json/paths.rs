//! The wanted paths, as a tree.
//!
//! A key of a line is cut into steps just as a path is. So the path `a.b` finds the value in
//! `{"a":{"b":1}}` and in `{"a.b":1}`, and a look-up takes time in proportion to the key's length.

use foldhash::HashMap;

/// The number of a node. The root, which stands for the whole line, is 0.
pub type NodeId = u32;

#[derive(Clone, Default)]
pub struct Node {
    keys: HashMap<Box<[u8]>, NodeId>,
    items: HashMap<usize, NodeId>,
}

#[derive(Clone)]
pub struct Tree(Vec<Node>);

enum Step<'a> {
    Key(&'a [u8]),
    Item(usize),
}

impl Tree {
    pub fn new() -> Self {
        Self(vec![Node::default()])
    }

    pub fn node_count(&self) -> usize {
        self.0.len()
    }

    /// Adds a path, and returns the node at its end.
    pub fn add(&mut self, path: &[u8]) -> NodeId {
        steps(path).fold(0, |parent, step| {
            let new = self.0.len() as NodeId;
            let parent = &mut self.0[parent as usize];
            let child = match step {
                Step::Key(key) => *parent.keys.entry(key.into()).or_insert(new),
                Step::Item(index) => *parent.items.entry(index).or_insert(new),
            };
            if child == new {
                self.0.push(Node::default());
            }
            child
        })
    }

    pub fn under_key(&self, parent: NodeId, key: &[u8]) -> Option<NodeId> {
        if !key.iter().any(|&byte| byte == b'.' || byte == b'[') {
            return self.0[parent as usize].keys.get(key).copied();
        }
        steps(key).try_fold(parent, |parent, step| match step {
            Step::Key(key) => self.0[parent as usize].keys.get(key).copied(),
            Step::Item(index) => self.under_item(parent, index),
        })
    }

    pub fn under_item(&self, parent: NodeId, index: usize) -> Option<NodeId> {
        self.0[parent as usize].items.get(&index).copied()
    }

    pub fn has_any_items(&self) -> bool {
        self.0.iter().any(|node| !node.items.is_empty())
    }

    pub fn has_keys(&self, node: NodeId) -> bool {
        !self.0[node as usize].keys.is_empty()
    }

    pub fn has_items(&self, node: NodeId) -> bool {
        !self.0[node as usize].items.is_empty()
    }
}

fn steps(path: &[u8]) -> impl Iterator<Item = Step<'_>> {
    path.split(|&byte| byte == b'.').flat_map(|mut key| {
        let mut items = Vec::new();
        while let Some((before, index)) = last_index(key) {
            items.push(Step::Item(index));
            key = before;
        }
        std::iter::once(Step::Key(key)).chain(items.into_iter().rev())
    })
}

/// Splits `a[1]` into `a` and 1.
fn last_index(text: &[u8]) -> Option<(&[u8], usize)> {
    let text = text.strip_suffix(b"]")?;
    let open = memchr::memrchr(b'[', text)?;
    let digits @ ([b'0'] | [b'1'..=b'9', ..]) = &text[open + 1..] else { return None };
    Some((&text[..open], str::from_utf8(digits).ok()?.parse().ok()?))
}
