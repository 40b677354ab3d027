//! The cases of `tests/slips`: a slip in a file is read as it was meant, or named.

use crate::support::*;

#[test]
fn every_slip_has_its_outcome() {
    let host = |name, zone, rack| json!({"name": name, "count": 1, "cpus": 8, "ram": "64GB", "disk": "400GB", "attributes": {"zone": zone, "rack": rack}});
    let simulator =
        Simulator::new(json!([host("a", "east", "r1"), host("b", "west", "r2")]).to_string())
            .unwrap();
    let url = scheduler(&simulator);
    let mut files = Files::new();
    for entry in std::fs::read_dir(repository().join("tests/slips"))
        .unwrap()
        .map(Result::unwrap)
    {
        let content = std::fs::read_to_string(entry.path())
            .unwrap()
            .replace("SCHEDULER", &url);
        files.insert(entry.file_name().into_string().unwrap(), content);
    }
    let folder = folder(&files);

    let cases: Vec<Value> = serde_json::from_str(&files["cases.json"]).unwrap();
    assert_eq!(cases.len(), 39);
    for case in cases {
        let arguments = case["run"].as_str().unwrap().split(' ');
        let (code, output, error) = run(headroom().args(arguments).current_dir(folder.path()), "");
        let printed = output + &error;
        let has_right_code = case["exit"].as_array().unwrap().contains(&json!(code));
        let says_it = printed.contains(case["says"].as_str().unwrap_or_default());
        assert!(has_right_code && says_it, "{case} gave {code}: {printed}");
    }
}
