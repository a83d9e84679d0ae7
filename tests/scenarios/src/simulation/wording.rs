//! What people type.

/// Holds that name their release, and so count anywhere.
pub(super) const HOLDS: &[&str] = &[
    "/release hold v1.1.0 not yet",
    "/release hold v1.1.0",
    "/release hold 1.1.0: upgrades lose data",
    "  /Release  HOLD v1.1.0",
    "Upgrades lose data.\r\n\r\n/release hold v1.1.0",
];

/// Prow's habits, other words, typos, formatting, and a missing or wrong version.
pub(super) const HOLDS_ON_THE_CHECKLIST: &[&str] = &[
    "/hold",
    "/hold wait for the CVE fix",
    "/release hold",
    "/release hold: wait for the CVE fix",
    "/release hold 1.33.2 upgrades break",
    "/release hold v1.1.1",
    "/release stop",
    "/release pause until Monday",
    "/release block",
    "/relase hold",
    "/release hodl",
    "**/release hold**",
    "- /release hold",
];

pub(super) const TALK: &[&str] = &[
    "Looks good so far.",
    "Last time we needed a hold, and this time all is well.",
    "If anything turns up, `/release hold` is the command to use.",
    "> /release hold\n\nThat was for the previous version.",
];

pub(super) const UNCLEAR_GOES: &[&str] = &[
    "LGTM, ship it",
    "/relase publish v1.1.0",
    "> /release publish v1.1.0\n\nIs that the command?",
    "```\n/release publish v1.1.0\n```",
];

pub(super) const STRANGERS: &[&str] = &[
    "/release status",
    "/release check",
    "/release help",
    "/release hold v1.1.0 I do not like it",
    "/release publish v1.1.0",
    "/release abandon v1.1.0 no",
    "Any news?",
];
