//! Divides the screen among the four layers, in order, with the lowest total loss.

use std::rc::Rc;

use super::frame::{GUTTER, labelled};
use super::variant::{Fit, Variant};
use super::{Layer, Picture};
use crate::diagram::{Area, Ink, Line, Point};

const MIN_SPLIT_WIDTH: usize = 96;
/// The left panel's share of a row, in twentieths.
const SPLITS: [usize; 9] = [10, 9, 11, 8, 12, 7, 13, 6, 14];
/// Two borders, and a space before the right one. A variant's first column is for marks.
const BORDERS: usize = 3;
/// The loss for each row used, so that the shorter of two equal arrangements wins.
const ROW_LOSS: f64 = 0.05;
const UNBOXED_LOSS: f64 = 8.0;
/// The highest loss for one word. More would trade a whole diagram for a few words.
const MAX_WORD_LOSS: f64 = 1.2;
const BISECTION_STEPS: usize = 6;
/// A panel's title, and its count of what is left out.
const FRAME_WORDS: usize = 2;

#[derive(Clone, Copy)]
pub struct SizeLimits {
    pub width: usize,
    pub height: usize,
    pub words: usize,
}

/// A layer at one width, with every way in which it fits that width.
struct Panel {
    layer: Layer,
    width: usize,
    fits: Vec<Rc<Fit>>,
}

#[derive(Clone)]
struct Band {
    panels: Vec<(Layer, usize, Option<Rc<Fit>>)>,
    height: usize,
}

#[derive(Clone, Default)]
struct Stack {
    bands: Vec<Band>,
    loss: f64,
    is_boxed: bool,
}

/// The ways to fill one band, indexed by the band's first layer.
type Candidates = [Vec<Vec<Panel>>; 4];

pub fn arrange(variants: &[Vec<Variant>; 4], limits: SizeLimits, untouched: &str) -> Picture {
    // Each layer gets at least one row, even if that exceeds the height.
    let limits = SizeLimits { height: limits.height.max(Layer::ALL.len()), ..limits };
    let candidates =
        [true, false].map(|is_boxed| (is_boxed, candidates(variants, limits, is_boxed)));
    let at = |word_loss: f64| {
        let stacks = candidates
            .iter()
            .filter_map(|(is_boxed, all)| best(all, limits.height, word_loss, *is_boxed));
        stacks.min_by(|a, b| a.loss.total_cmp(&b.loss)).unwrap_or_default()
    };
    // Bisect for the lowest loss per word that meets the word budget.
    let mut stack = at(0.0);
    if stack.words() > limits.words {
        let (mut low, mut high) = (0.0, MAX_WORD_LOSS);
        for _ in 0..BISECTION_STEPS {
            let middle = f64::midpoint(low, high);
            (low, high) =
                if at(middle).words() > limits.words { (middle, high) } else { (low, middle) };
        }
        stack = at(high);
    }
    stack.draw(untouched)
}

fn candidates(variants: &[Vec<Variant>; 4], limits: SizeLimits, is_boxed: bool) -> Candidates {
    let panel = |layer: Layer, width: usize| {
        let inner = width.saturating_sub(if is_boxed { BORDERS } else { GUTTER }).max(1);
        let fits =
            variants[layer as usize].iter().flat_map(|variant| variant.fits(inner, limits.height));
        Panel { layer, width, fits: fits.map(Rc::new).collect() }
    };
    Layer::ALL.map(|layer| {
        let mut bands = vec![vec![panel(layer, limits.width)]];
        let is_touched = |layer: &Layer| !variants[*layer as usize].is_empty();
        let next = Layer::ALL.get(layer as usize + 1).copied().filter(is_touched);
        if let Some(next) =
            next.filter(|_| is_boxed && is_touched(&layer) && limits.width >= MIN_SPLIT_WIDTH)
        {
            let lefts = SPLITS.map(|share| limits.width * share / 20);
            bands.extend(
                lefts.map(|left| vec![panel(layer, left), panel(next, limits.width - left)]),
            );
        }
        bands
    })
}

/// Dynamic programming over layers and heights: keeps the best stack that ends at each.
fn best(candidates: &Candidates, height: usize, word_loss: f64, is_boxed: bool) -> Option<Stack> {
    let mut stacks = vec![vec![None::<Stack>; height + 1]; candidates.len() + 1];
    stacks[0][0] = Some(Stack {
        bands: Vec::new(),
        loss: if is_boxed { 0.0 } else { UNBOXED_LOSS },
        is_boxed,
    });
    for (first, options) in candidates.iter().enumerate() {
        for (band, loss) in options.iter().flat_map(|panels| bands(panels, word_loss, is_boxed)) {
            for used in (0..=height).filter(|used| used + band.height <= height) {
                let Some(stack) = &stacks[first][used] else { continue };
                let (end, loss) = (first + band.panels.len(), stack.loss + loss);
                if stacks[end][used + band.height].as_ref().is_none_or(|other| loss < other.loss) {
                    let bands = [&stack.bands[..], std::slice::from_ref(&band)].concat();
                    stacks[end][used + band.height] = Some(Stack { bands, loss, is_boxed });
                }
            }
        }
    }
    stacks.pop()?.into_iter().flatten().min_by(|a, b| a.loss.total_cmp(&b.loss))
}

/// For each height that one of these panels can take, the best band of that height.
fn bands(panels: &[Panel], word_loss: f64, is_boxed: bool) -> Vec<(Band, f64)> {
    if let [Panel { layer, width, fits }] = panels
        && fits.is_empty()
    {
        return vec![(Band { panels: vec![(*layer, *width, None)], height: 1 }, 0.0)];
    }
    let cost = |fit: &Fit| fit.loss + word_loss * fit.words as f64;
    let mut heights: Vec<_> =
        panels.iter().flat_map(|panel| &panel.fits).map(|fit| fit.picture.height).collect();
    heights.sort_unstable();
    heights.dedup();
    let band = |inner: usize| {
        let mut band = Band { panels: Vec::new(), height: inner + if is_boxed { 2 } else { 0 } };
        let mut loss = band.height as f64 * ROW_LOSS;
        for Panel { layer, width, fits } in panels {
            let fitting = fits.iter().filter(|fit| fit.picture.height <= inner);
            let fit = fitting.min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
            loss += cost(fit);
            band.panels.push((*layer, *width, Some(fit.clone())));
        }
        Some((band, loss))
    };
    heights.into_iter().filter_map(band).collect()
}

impl Stack {
    fn words(&self) -> usize {
        let fits = self.bands.iter().flat_map(|band| &band.panels).map(|(.., fit)| fit);
        let words = |fit: &Rc<Fit>| fit.words + if fit.hidden > 0 { FRAME_WORDS } else { 0 };
        fits.map(|fit| FRAME_WORDS + fit.as_ref().map_or(FRAME_WORDS, words)).sum()
    }

    fn draw(&self, untouched: &str) -> Picture {
        let mut picture = Picture::default();
        for band in &self.bands {
            let mut at = Point::new(0, picture.height);
            for (layer, width, fit) in &band.panels {
                let panel = match fit {
                    Some(fit) if self.is_boxed => boxed(layer.title(), fit, *width, band.height),
                    Some(fit) => labelled(layer.title(), &fit.picture, fit.hidden, *width),
                    None => {
                        let title = Line::new(" ", Ink::Plain)
                            .with(layer.title(), Ink::Muted)
                            .padded(GUTTER + 1);
                        Picture::of(title.with(untouched, Ink::Muted).cut(*width))
                    }
                };
                picture.place(at, &panel);
                at.x += width;
            }
        }
        picture
    }
}

fn boxed(title: &str, fit: &Fit, width: usize, height: usize) -> Picture {
    let mut picture = Picture::default();
    picture.rounded_frame(Area::new(Point::default(), width, height), Ink::Border);
    picture.write(Point::new(1, 0), Line::new(&format!(" {title} "), Ink::Accent), None);
    picture.place(Point::new(1, 1), &fit.picture);
    if fit.hidden > 0 {
        let rest = Line::new(&format!(" +{} more ", fit.hidden), Ink::Accent);
        picture.write(Point::new(width.saturating_sub(rest.width() + 2), height - 1), rest, None);
    }
    picture
}
