fn main(){ let s=dvasim::Scenario::default().with("decisions","20000000").unwrap(); let t=std::time::Instant::now(); println!("{:?} {:?}", s.run(), t.elapsed());}
