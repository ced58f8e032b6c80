# bailey run --manifest examples/tools/manifest.yaml --workspace examples/tools -- sh agent.sh
goal: Find the commonest word
grant: {filesystem: ReadWrite, exec: Sandboxed}
budget: {wall_clock_secs: 120, max_commands: 10}
tools:
  words:
    description: Text in, one word a line out
    command: [tr, -cs, A-Za-z, '\n']
  rank:
    description: Lines in, the three commonest out
    command: [sh, -c, 'sort -f | uniq -ci | sort -rn | head -3']
    grant: {exec: Sandboxed}
    budget: {wall_clock_secs: 10}
    # isolation_floor: Gvisor   # moves the tool, and changes nothing for the agent
