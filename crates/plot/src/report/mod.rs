//! The advice as one HTML page that needs no script and no other file.
//!
//! Invariant: all text passes through [`text`], so that names from a file stay text. The page's own policy
//! forbids scripts and requests besides.

mod scatter;

use html_escape::encode_quoted_attribute;
use tabgrid_core::{Context, Result, size_text};
use tabgrid_ops::{Advice, Candidate, seconds_text};

use crate::chart::printable;
use crate::plot::save;

/// Calls `advise`, and writes the report of its advice to `path`. An existing file is refused before the call.
pub fn write_report(
    path: &str,
    overwrite: bool,
    context: &Context,
    advise: impl FnOnce() -> Result<Advice>,
) -> Result<Advice> {
    save(path, overwrite, context, || advise().map(|advice| (report_html(&advice).into_bytes(), advice)))
}

/// The page that `advise --report` writes.
pub fn report_html(advice: &Advice) -> String {
    let (choice, best) = (advice.choice(), advice.best_of_each_format());
    let figure = |value: String, name: &str| format!("<div><b>{value}</b><span>{}</span></div>", prose(name));
    let figures = [
        figure(size_text(choice.measures.disk_bytes), "on disk"),
        figure(seconds_text(choice.measures.access_seconds), &format!("to read {}", advice.read)),
        figure(seconds_text(choice.measures.write_seconds), "to write"),
        figure(size_text(choice.measures.memory_bytes), "in memory"),
    ];
    let command = choice.command.as_ref().map(|command| format!(r#"<pre id="command">{}</pre>"#, text(command)));
    let unfit: Vec<String> = advice.unfit.iter().map(|it| format!("{}: {}", it.format, it.reason)).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Formats for {input}</title>
<style>{style}</style>
<main>
<h1>Formats for <span id="input">{input}</span></h1>
<section class="choice">
<h2>Use {label}</h2>
<div class="figures">{figures}</div>
{reasons}{command}
</section>
{findings}
<h2>Size against the time to read {read}</h2>
<p class="key"><i class="chosen"></i>recommended <i class="plain"></i>no drawback <i class="flawed"></i>with a loss or caveat. Lower left is better; the best of each format is named.</p>
{scatter}
<h2>The best of each format</h2>
<p class="key">A bar is cut off at several times that of the recommended candidate.</p>
{best}
<details><summary>All {count} candidates</summary>{all}</details>
{unfit}
<h2>Method</h2>
<p>{method}</p>
</main>
</html>
"#,
        input = text(&advice.input),
        style = include_str!("style.css"),
        label = text(&choice.label()),
        figures = figures.concat(),
        reasons = list(&advice.reasons()),
        command = command.unwrap_or_default(),
        findings = section("About the present file", &advice.findings),
        read = prose(&advice.read),
        scatter = scatter::of(advice),
        best = table(advice, &best),
        count = advice.candidates.len(),
        all = table(advice, &advice.candidates.iter().collect::<Vec<_>>()),
        unfit = section("Formats that do not fit", &unfit),
        method = prose(&advice.method()),
    )
}

fn text(text: &str) -> String {
    encode_quoted_attribute(&printable(text, usize::MAX)).into_owned()
}

/// A sentence, with what stands between backticks as code.
fn prose(sentence: &str) -> String {
    let pieces = sentence.split('`').map(text).enumerate();
    pieces.map(|(at, piece)| if at % 2 == 1 { format!("<code>{piece}</code>") } else { piece }).collect()
}

fn list(sentences: &[String]) -> String {
    format!("<ul>{}</ul>", sentences.iter().map(|it| format!("<li>{}</li>", prose(it))).collect::<Vec<_>>().concat())
}

fn section(heading: &str, sentences: &[String]) -> String {
    if sentences.is_empty() { String::new() } else { format!("<h2>{heading}</h2>\n{}", list(sentences)) }
}

/// The class that gives a candidate its colour.
fn class(advice: &Advice, candidate: &Candidate) -> &'static str {
    match () {
        () if std::ptr::eq(candidate, advice.choice()) => "chosen",
        () if candidate.is_plain() => "plain",
        () => "flawed",
    }
}

type Figure = (&'static str, fn(&Candidate) -> f64, fn(f64) -> String);

fn table(advice: &Advice, candidates: &[&Candidate]) -> String {
    /// A bar is cut off at this multiple of the choice's, so that the slowest do not flatten the rest.
    const LONGEST: f64 = 6.0;
    let size: fn(f64) -> String = |bytes| size_text(bytes as u64);
    let mut figures: Vec<Figure> = vec![
        ("on disk", |it| it.measures.disk_bytes as f64, size),
        ("write", |it| it.measures.write_seconds, seconds_text),
        ("read all", |it| it.measures.read_seconds, seconds_text),
    ];
    figures.extend(
        advice.access.map(|access| -> Figure { (access.name(), |it| it.measures.access_seconds, seconds_text) }),
    );
    let row = |candidate: &&Candidate| {
        let bar = |(_, value, show): &Figure| {
            let full = candidates.iter().map(|it| value(it)).fold(0.0, f64::max).min(LONGEST * value(advice.choice()));
            let width = (100.0 * value(candidate) / full).min(100.0);
            format!(r#"<td class="number">{}<i style="width:{width:.0}%"></i></td>"#, show(value(candidate)))
        };
        let able = [(candidate.holds.appends, "append"), (candidate.holds.partial_reads, "partial reads")];
        format!(
            r#"<tr class="{}"><th>{}<small>{}</small></th><td class="number">{:.2}</td>{}<td class="words">{}<small>{}</small></td><td class="words"><small>{}</small></td></tr>"#,
            class(advice, candidate),
            text(candidate.format),
            text(&candidate.settings()),
            candidate.cost,
            figures.iter().map(bar).collect::<String>(),
            able.iter().filter(|(able, _)| *able).map(|(_, what)| *what).collect::<Vec<_>>().join(", "),
            text(&candidate.holds.read_by.join(", ")),
            prose(&candidate.drawbacks()),
        )
    };
    format!(
        r#"<div class="wide"><table><thead><tr><th>format</th><th>cost</th>{}<th>can do, and read by</th><th>drawbacks</th></tr></thead><tbody>
{}
</tbody></table></div>"#,
        figures.iter().map(|(name, ..)| format!("<th>{name}</th>")).collect::<Vec<_>>().concat(),
        candidates.iter().map(row).collect::<Vec<_>>().join("\n"),
    )
}
