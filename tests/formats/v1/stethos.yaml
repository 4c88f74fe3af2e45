# A simulated pump. Its agent was stopped while the broker was down, so its events are still unsent.
agent: sample
mqtt: {port: 1883}
web: {enabled: false}
machines:
  pump:
    source: {kind: folder, path: inbox}
    model: learned
