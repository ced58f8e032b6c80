grant: {filesystem: None, network: None, exec: None}
