//! The model picker, which fills as each provider answers, and the dial's.

use clap::ValueEnum;

use super::{App, Overlay, Pick};
use crate::plan::Dial;
use crate::protocol::{Command, ModelOffer, Problem};
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;

const MODELS: &str = "Model";

impl App {
    pub fn choose_model(&mut self) {
        let mut picker = Picker::new(MODELS, []).while_empty("Asking your providers…");
        picker.as_typed = |name| {
            name.contains('/').then(|| Choice::new(name, "as typed", Pick::Model(name.to_owned())))
        };
        self.offer(picker);
        self.send(Command::ListModels);
    }

    pub fn choose_dial(&mut self) {
        let choice = |dial: Dial| {
            let help =
                dial.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
            Choice::new(&dial.to_string(), &help.unwrap_or_default(), Pick::Dial(dial))
        };
        let mut picker = Picker::new("Dial", Dial::ALL.map(choice));
        picker.menu.select_label(&self.session.info.dial.unwrap_or_default().to_string());
        self.offer(picker);
    }

    pub fn offer_models(&mut self, offers: &[ModelOffer], problem: Option<Problem>) {
        let Some(Overlay::Picker(picker)) = &mut self.overlay else { return };
        if picker.title != MODELS {
            return;
        }
        let (in_use, was_empty) = (&self.session.info.model, picker.menu.len() == 0);
        let choice = |offer: &ModelOffer| {
            Choice::new(
                &offer.name,
                &detail(offer, offer.name == *in_use),
                Pick::Model(offer.name.clone()),
            )
        };
        picker.extend(offers.iter().map(choice), "Type PROVIDER/MODEL, and press enter.");
        if was_empty && picker.filter.text().is_empty() {
            picker.menu.select_label(in_use);
        }
        if let Some(problem) = problem {
            self.tell(problem.message);
        }
    }
}

fn detail(offer: &ModelOffer, is_in_use: bool) -> String {
    let dollars = |price: f64| format!("${}", (price * 1e3).round() / 1e3);
    let prices = offer
        .prices
        .map(|(input, output)| format!("{} in, {} out", dollars(input), dollars(output)));
    let facts = [
        is_in_use.then(|| "in use".to_owned()),
        offer.context.map(|tokens| format!("{}k", tokens / 1_000)),
        prices.or(Some("price unknown".to_owned())),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
