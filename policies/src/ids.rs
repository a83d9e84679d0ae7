//! GitHub's ids. Each kind has its own type, so that one cannot be passed for another.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u64);

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

id!(ArtifactId);
id!(AssetId);
id!(CheckRunId);
id!(CommentId);
id!(
    /// Issues and pull requests share one series of numbers.
    IssueNumber
);
id!(InstallationId);
id!(ReleaseId);
id!(RepositoryId);
id!(RunId);
