//! Holds, as answers give them.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct GrantedHold {
    pub id: String,
    #[schema(format = DateTime)]
    pub expires_at: String,
}

#[derive(Serialize, ToSchema)]
pub struct Holds {
    /// The first to expire comes first.
    pub holds: Vec<Hold>,
}

#[derive(Serialize, ToSchema)]
pub struct Hold {
    pub id: String,
    pub cluster: String,
    #[schema(required)]
    pub holder: Option<String>,
    /// Their keys.
    pub jobs: Vec<String>,
    /// How many of their instances have yet to appear.
    pub remaining: u64,
    #[schema(format = DateTime)]
    pub expires_at: String,
}
