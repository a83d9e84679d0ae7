use super::{Checked, Context, Gate, codes};
use crate::facts::TagState;

pub(super) const GATE: Gate = Gate {
    name: "tag",
    about: "The tag is still on the commit where it was first seen.",
    codes: CODES,
    check,
};

codes! {
    MOVED = Error "tag.moved"
        "The tag points at another commit than the one being released.";
    GONE = Error "tag.gone"
        "The tag was deleted.";
}

fn check(context: &Context) -> Checked {
    let Some(hosted) = &context.facts.hosted else {
        return Checked::skipped("a folder has no tag");
    };
    let tag = &context.facts.tag;
    let pinned = hosted.pinned.short();
    let hint = format!(
        "Put the tag back on `{pinned}`, or abandon this version and release the next one."
    );
    let finding = match &hosted.tag {
        TagState::NotYet => return Checked::new(Vec::new(), format!("to be made on {pinned}")),
        TagState::At(commit) if *commit == hosted.pinned => return Checked::new(Vec::new(), format!("on {pinned}")),
        TagState::At(commit) => MOVED.finding(
            format!(
                "`{tag}` moved from `{pinned}` to `{}`. The Go proxy and the images may still hold the first commit.",
                commit.short()
            ),
            hint,
        ),
        TagState::Gone => GONE.finding(format!("`{tag}` was deleted. The Go proxy may list it for ever."), hint),
    };
    Checked::new(vec![finding], format!("no longer on {pinned}"))
}
