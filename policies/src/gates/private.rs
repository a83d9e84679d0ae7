//! Images and charts that only somebody with a login can pull.

use wildmatch::WildMatch;

use super::{Code, Context, images};
use crate::{Finding, ImageReference, Severity, lookups::Stranger};

/// `code` is the `private` code of the gate that asks.
pub(super) fn check(context: &Context, code: &Code, reference: &ImageReference) -> Option<Finding> {
    let lookups = context.facts.lookups.as_ref()?;
    let stranger = lookups.shut_out.get(reference)?;
    let name = reference.name();
    let mut patterns = context.policy.private_images.iter();
    if patterns.any(|pattern| WildMatch::new(pattern.trim_start_matches("oci://")).matches(&name)) {
        return None;
    }
    let finding = match stranger {
        Stranger::Refused => code.finding(
            format!("`{reference}` opens only with a login, so users could not pull it."),
            format!(
                "Make it public. If it is private on purpose, add `{name}` to `private_images` in the policy."
            ),
        ),
        Stranger::Unanswered(reason) => {
            images::unknown(reference, &format!("without a login, {reason}"))
        }
    };
    let finding = finding.about([reference]);
    if lookups.is_for_public_repository {
        Some(finding)
    } else {
        Some(finding.with_severity(Severity::Warning))
    }
}
