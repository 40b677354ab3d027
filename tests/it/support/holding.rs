//! Asking for holds, as a pipeline does.

use super::*;

/// A job of one cpu for each instance.
pub fn deploy(name: &str, instances: u64) -> Value {
    job(&format!("www/prod/{name} instances={instances} cpus=1")).short_form()
}

impl Service {
    pub fn ask(&self, query: &str, job: &Value) -> Value {
        self.post(&format!("/v1/fit-tasks?{query}"), job).json()
    }

    /// The id of the hold, if it is granted.
    pub fn hold(&self, job: &Value) -> Option<String> {
        let answer = self.ask("hold=10m", job);
        assert_eq!(answer["ok"] == true, answer["hold"].is_object(), "{answer}");
        answer["hold"]["id"].as_str().map(str::to_owned)
    }

    pub fn release(&self, id: &str) -> Reply {
        send(CLIENT.delete(format!("{}/v1/holds/{id}", self.url)))
    }

    pub fn holds(&self) -> Value {
        self.get("/v1/holds").json()["holds"].clone()
    }

    /// Whether a yes is given for just so many instances of a new job, and a no for one more.
    pub fn has_room_for(&self, instances: u64) -> bool {
        let ok = |instances| self.ask("", &deploy("probe", instances))["ok"].clone();
        (instances == 0 || ok(instances) == true) && ok(instances + 1) == false
    }
}

/// Fifty pipelines ask for one instance each, all at once. Returns how many get a yes, and how many
/// a no.
pub fn stampede(replicas: &[Service]) -> [usize; 2] {
    let start = std::sync::Barrier::new(50);
    let ask = |number: usize| {
        start.wait();
        replicas[number % replicas.len()].ask("hold=10m", &deploy(&format!("job{number}"), 1))["ok"]
            .clone()
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let pipelines: Vec<_> = (0..50)
            .map(|number| scope.spawn(move || ask(number)))
            .collect();
        pipelines
            .into_iter()
            .map(|pipeline| pipeline.join().unwrap())
            .collect()
    });
    [true, false].map(|ok| answers.iter().filter(|answer| **answer == ok).count())
}

/// Room for ten instances of [`deploy`].
pub fn room_for_ten() -> Files {
    files(&["a cpus=4 rack=1", "b cpus=3 rack=1", "c cpus=3 rack=2"].map(agent))
}

/// A stored form with so many holds, all on a cluster called `other`.
pub fn ledger_of(holds: usize) -> String {
    let hold = |number: usize| {
        json!({
            "id": number.to_string(), "cluster": "other", "holder": null, "expires_at": "2999-01-01T00:00:00Z",
            "fulfilled_at": null, "counts_claims": true,
            "jobs": [{"job": deploy(&format!("job{number}"), 1), "existing": 0, "outdated": []}],
        })
    };
    json!({"version": 1, "holds": (0..holds).map(hold).collect::<Value>()}).to_string()
}
