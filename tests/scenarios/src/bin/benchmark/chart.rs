//! The windows of all releases, shortest first, on a logarithmic scale.

use std::time::Duration;

use crate::float;

const LEFT: f64 = 64.0;
const WIDTH: f64 = 640.0;
const BOTTOM: f64 = 330.0;
const PER_DECADE: f64 = 36.0;
const COLOURS: [&str; 3] = ["#6e7781", "#bc4c00", "#0969da"];
const MARKS: [(f64, &str); 6] = [
    (0.1, "0.1 s"),
    (1.0, "1 s"),
    (60.0, "1 min"),
    (3600.0, "1 hour"),
    (86_400.0, "1 day"),
    (604_800.0, "1 week"),
];

pub(crate) fn draw(series: &[(&str, Vec<Duration>); 3]) -> String {
    let y = |seconds: f64| BOTTOM - (seconds.max(0.05).log10() + 1.3) * PER_DECADE;
    let mut parts = vec![
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 360" font-family="sans-serif" font-size="13" fill="#24292f">"##.into(),
        r##"<title>The window of each replayed release</title><rect width="720" height="360" fill="#fff"/>"##.into(),
        format!(r#"<text x="384" y="350" text-anchor="middle">{} releases, shortest window first</text>"#, series[0].1.len()),
    ];
    for (seconds, label) in MARKS {
        let y = y(seconds);
        parts.push(format!(r##"<path d="M{LEFT} {y:.0}h{WIDTH}" stroke="#d8dee4"/><text x="56" y="{:.0}" text-anchor="end">{label}</text>"##, y + 4.0));
    }
    for (row, ((name, windows), colour)) in series.iter().zip(COLOURS).enumerate() {
        let x = |index: usize| LEFT + WIDTH * float(index) / float(windows.len().max(2) - 1);
        let points: Vec<_> = windows
            .iter()
            .enumerate()
            .map(|(index, window)| format!("{:.0},{:.1}", x(index), y(window.as_secs_f64())))
            .collect();
        parts.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            points.join(" ")
        ));
        parts.push(format!(
            r#"<text x="{LEFT}" y="{}" fill="{colour}">— {name}</text>"#,
            18 + 17 * row
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
