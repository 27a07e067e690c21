use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::Caller;

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| rule.to_owned())
}

/// The same request as Chat Completions would have it, or what the real API would object to.
pub fn as_chat(caller: &Caller, head: &str, body: &Value) -> Result<Value, String> {
    require(body["tools"] != json!([]), "an empty list of tools")?;
    let mut chat = Chat { caller, messages: Vec::new(), images: Vec::new(), seal: None };
    match caller.wire {
        "responses" => chat.read_responses(body)?,
        "anthropic" => chat.read_anthropic(head, body)?,
        "gemini" => chat.read_gemini(head, body)?,
        _ => chat.read_chat(body)?,
    }
    let mut plain = body.clone();
    (plain["messages"], plain["images"]) = (chat.messages.into(), chat.images.into());
    Ok(plain)
}

struct Chat<'a> {
    caller: &'a Caller,
    messages: Vec<Value>,
    /// The type and size of each.
    images: Vec<String>,
    /// The signature that waits for its call.
    seal: Option<String>,
}

impl Chat<'_> {
    fn last(&mut self, role: &str) -> &mut Value {
        if self.messages.last().is_none_or(|last| last["role"] != role) {
            self.messages.push(json!({"role": role, "content": ""}));
        }
        self.messages.last_mut().unwrap()
    }

    fn say(&mut self, role: &str, words: &Value) -> Result<(), String> {
        require(role == "assistant" || self.seal.is_none(), "reasoning without what followed it")?;
        let content = &mut self.last(role)["content"];
        *content = json!(format!("{}\n\n{}", text(content), text(words)).trim_start());
        require(!text(words).trim().is_empty(), "an empty block")
    }

    fn instruct(&mut self, words: &Value) -> Result<(), String> {
        if words.is_null() { Ok(()) } else { self.say("system", words) }
    }

    fn call(&mut self, id: &Value, name: &Value, arguments: String) -> Result<(), String> {
        let (id, caller, seal) = (text(id), self.caller, self.seal.take());
        require(id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "an odd id")?;
        let calls = &mut self.last("assistant")["tool_calls"];
        let is_due = calls.is_null() && id.starts_with(&caller.mark()) && !caller.excused;
        require(seal.is_some() || !is_due, "a lost signature")?;
        require(seal.is_none_or(|seal| seal == caller.seal(id)), "a signature from elsewhere")?;
        *calls = [
            items(calls),
            &[json!({"id": id, "function": {"name": name, "arguments": arguments}})],
        ]
        .concat()
        .into();
        Ok(())
    }

    fn result(&mut self, id: &Value, output: &Value) {
        self.messages.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
    }

    fn image(&mut self, media_type: &str, data: &str) -> Result<(), String> {
        require(self.messages.last().is_some_and(|last| last["role"] == "user"), "a stray image")?;
        let bytes = BASE64_STANDARD.decode(data).map_err(|error| error.to_string())?;
        let format = image::ImageFormat::from_mime_type(media_type).ok_or("an unknown type")?;
        let image = image::load_from_memory_with_format(&bytes, format)
            .map_err(|error| error.to_string())?;
        self.images.push(format!("{media_type} {}x{}", image.width(), image.height()));
        require(
            data.len() < 5_000_000 && image.width().max(image.height()) <= 2_000,
            "too large an image",
        )
    }

    fn image_url(&mut self, url: &Value) -> Result<(), String> {
        let parts = text(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        parts.ok_or("not a data URL".into()).and_then(|(kind, data)| self.image(kind, data))
    }

    fn read_chat(&mut self, body: &Value) -> Result<(), String> {
        for message in items(&body["messages"]) {
            self.messages.push(message.clone());
            if let [words, images @ ..] = items(&message["content"]) {
                self.messages.last_mut().unwrap()["content"] = words["text"].clone();
                images.iter().try_for_each(|image| self.image_url(&image["image_url"]["url"]))?;
            }
        }
        Ok(())
    }

    fn read_responses(&mut self, body: &Value) -> Result<(), String> {
        let asks_for_reasoning = body["include"][0] == "reasoning.encrypted_content";
        require(body["store"] == false && (asks_for_reasoning || self.caller.excused), "state")?;
        self.instruct(&body["instructions"])?;
        for item in items(&body["input"]) {
            require(
                item["id"].is_null() || item["encrypted_content"].is_string(),
                "an item that is not stored",
            )?;
            match text(&item["type"]) {
                "reasoning" => self.seal = Some(text(&item["encrypted_content"]).to_owned()),
                "function_call" => {
                    self.call(&item["call_id"], &item["name"], text(&item["arguments"]).to_owned())?
                }
                "function_call_output" => self.result(&item["call_id"], &item["output"]),
                _ => {
                    self.say(text(&item["role"]), &item["content"][0]["text"])?;
                    items(&item["content"])[1..]
                        .iter()
                        .try_for_each(|image| self.image_url(&image["image_url"]))?;
                }
            }
        }
        Ok(())
    }

    fn read_anthropic(&mut self, head: &str, body: &Value) -> Result<(), String> {
        require(
            head.contains("anthropic-version: ") && body["max_tokens"].is_u64(),
            "no version or limit",
        )?;
        require(
            body.to_string().matches("\"cache_control\"").count() <= 4,
            "too many cache markers",
        )?;
        self.instruct(&body["system"][0]["text"])?;
        for (index, message) in items(&body["messages"]).iter().enumerate() {
            require(
                message["role"] == ["user", "assistant"][index % 2],
                "roles that do not alternate",
            )?;
            require(!items(&message["content"]).is_empty(), "an empty message")?;
            for (place, block) in items(&message["content"]).iter().enumerate() {
                match text(&block["type"]) {
                    "thinking" => {
                        require(place == 0 && block["thinking"] == "Hm.", "altered thinking")?;
                        self.seal = Some(text(&block["signature"]).to_owned());
                    }
                    "tool_use" => {
                        self.call(&block["id"], &block["name"], block["input"].to_string())?
                    }
                    "image" => self.image(
                        text(&block["source"]["media_type"]),
                        text(&block["source"]["data"]),
                    )?,
                    "tool_result" => self.result(&block["tool_use_id"], &block["content"]),
                    _ => self.say(text(&message["role"]), &block["text"])?,
                }
            }
        }
        Ok(())
    }

    fn read_gemini(&mut self, head: &str, body: &Value) -> Result<(), String> {
        require(head.contains("alt=sse"), "no stream")?;
        items(&body["tools"][0]["functionDeclarations"])
            .iter()
            .try_for_each(|tool| tool.get("parameters").map_or(Ok(()), schema))?;
        self.instruct(&body["systemInstruction"]["parts"][0]["text"])?;
        let mut asked = Vec::new();
        for content in items(&body["contents"]) {
            let parts = items(&content["parts"]);
            let names = |kind: &str| {
                parts.iter().filter_map(|part| part[kind]["name"].as_str()).collect::<Vec<_>>()
            };
            require(
                std::mem::replace(&mut asked, names("functionCall")) == names("functionResponse"),
                "results apart from their turn",
            )?;
            let first_call = parts.iter().find(|part| part["functionCall"].is_object());
            require(
                first_call.is_none_or(|part| part["thoughtSignature"].is_string()),
                "an unsigned call",
            )?;
            for part in parts {
                let (call, result) = (&part["functionCall"], &part["functionResponse"]);
                if call.is_object() {
                    self.seal = part["thoughtSignature"]
                        .as_str()
                        .filter(|seal| !seal.starts_with("skip_"))
                        .map(str::to_owned);
                    self.call(&call["id"], &call["name"], call["args"].to_string())?;
                } else if result.is_object() {
                    self.result(&result["id"], &result["response"]["output"]);
                } else if let Some(image) = part.get("inlineData") {
                    self.image(text(&image["mimeType"]), text(&image["data"]))?;
                } else {
                    self.say(
                        if content["role"] == "model" { "assistant" } else { "user" },
                        &part["text"],
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn schema(node: &Value) -> Result<(), String> {
    let known = ["type", "description", "properties", "required", "items", "enum", "anyOf"];
    require(
        node.as_object().is_some_and(|node| node.keys().all(|key| known.contains(&&**key))),
        "an unknown keyword",
    )?;
    require(node["properties"] != json!({}), "an object without properties")?;
    require(node["type"].is_string() || node["anyOf"].is_array(), "a schema without a type")?;
    let fields = node["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    fields
        .chain(items(&node["anyOf"]))
        .chain((node["type"] == "array").then(|| &node["items"]))
        .try_for_each(schema)
}
