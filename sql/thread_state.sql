-- when each thread ran, was blocked, or waited for a CPU
--
-- It needs switch records (--switch-events, or simpleperf's --trace-offcpu) or system-wide sched:sched_switch samples.
-- A blocked thread is known to start waiting only from sched:sched_waking or sched:sched_wakeup samples; without them
-- it counts as blocked until it runs. A state whose start or end was not recorded has no row.
--
-- comm TEXT: the thread's name
-- state TEXT: running, blocked or waiting
-- start_ns INTEGER: when it began, cut to the window
-- duration_ns INTEGER: how long it lasted, cut to the window
-- cpu INTEGER: the CPU that it ran on, or had left
-- sample_id INTEGER: the sample taken as it left the CPU, if there is one
-- Parameters: trace, @filters, -only_binary, -only_event
-- Columns: pid, tid, comm, state, start_ns, duration_ns, cpu, sample_id, file
WITH field AS MATERIALIZED (
    SELECT file, time_ns, cpu, pid, tid, comm, sample_id, event = 'sched:sched_switch' AS is_switch, name, value
    FROM temp.armtrace_sample_field(:trace)
    WHERE @has_samples AND event IN ('sched:sched_switch', 'sched:sched_waking', 'sched:sched_wakeup')
      AND name IN ('prev_pid', 'prev_state', 'next_pid', 'pid')
), named AS MATERIALIZED (
    -- Fields hold the host's thread ids, which a recording made in a container does not use.
    SELECT * FROM field
    WHERE name IN ('next_pid', 'pid')
      AND file NOT IN (SELECT file FROM field WHERE name = 'prev_pid' AND tid > 0 AND value <> tid)
), recorded AS MATERIALIZED (
    SELECT file, time_ns, cpu, pid, tid, comm,
           CASE WHEN direction = 'in' THEN 'running' WHEN preempted THEN 'waiting' ELSE 'blocked' END AS state
    FROM temp.armtrace_context_switch(:trace)
), switch AS (
    SELECT *, NULL AS sample_id FROM recorded
    UNION ALL
    SELECT file, time_ns, cpu, pid, tid, comm, iif(value & 255, 'blocked', 'waiting'), sample_id
    FROM field WHERE name = 'prev_state'
    UNION ALL
    -- These samples have no fields, so the record that follows gives the state.
    SELECT file, time_ns, cpu, pid, tid, comm, NULL, id FROM temp.armtrace_sample(:trace)
    WHERE @has_samples AND +file IN (SELECT file FROM recorded) AND +id NOT IN (SELECT sample_id FROM field)
      AND event IN (SELECT event FROM temp.armtrace_sample_summary(:trace)
                    WHERE event IN ('sched:sched_switch', 'cs') OR event GLOB 'context-switches*' OR event GLOB 'cs[:/]*')
    UNION ALL
    SELECT file, time_ns, cpu, NULL, value, NULL, 'running', NULL
    FROM named WHERE is_switch AND file NOT IN (SELECT file FROM recorded)
), paired AS (
    -- A sample and the record just after it tell of the same switch.
    SELECT file, time_ns, cpu, pid, tid, comm, sample_id, coalesce(state, nullif(lead(state) OVER thread, 'running')) AS state,
           state <> 'running' AND sample_id IS NULL AND lag(sample_id) OVER thread IS NOT NULL AS is_repeat
    FROM switch
    WHERE tid > 0 AND time_ns IS NOT NULL
    WINDOW thread AS (PARTITION BY file, tid ORDER BY time_ns, state IS 'running', sample_id IS NULL)
), event AS (
    SELECT file, time_ns, cpu, pid, tid, comm, sample_id, state FROM paired WHERE is_repeat IS NOT 1 AND state IS NOT NULL
    UNION ALL
    SELECT file, time_ns, NULL, NULL, value, NULL, NULL, 'woken' FROM named WHERE NOT is_switch
), change AS (
    SELECT file, time_ns, tid, state, lag(state) OVER thread AS before,
           iif(state = 'woken', lag(cpu) OVER thread, cpu) AS cpu, iif(state = 'woken', lag(pid) OVER thread, pid) AS pid,
           iif(state = 'woken', lag(comm) OVER thread, comm) AS comm,
           iif(state = 'woken', lag(sample_id) OVER thread, sample_id) AS sample_id
    FROM event
    WINDOW thread AS (PARTITION BY file, tid ORDER BY time_ns, state = 'running', state = 'woken')
), span AS (
    SELECT file, tid, cpu, sample_id, state, time_ns AS start_ns, lead(time_ns) OVER thread AS end_ns,
           lead(state) OVER thread AS after, coalesce(pid, lead(pid) OVER thread) AS pid,
           coalesce(comm, lead(comm) OVER thread) AS comm
    FROM change
    WHERE state <> 'woken' OR before = 'blocked'
    WINDOW thread AS (PARTITION BY file, tid ORDER BY time_ns, state = 'running', state = 'woken')
)
SELECT pid, tid, comm, iif(state = 'woken', 'waiting', state), max(start_ns, coalesce(:since_ns, start_ns)),
       min(end_ns, coalesce(:until_ns, end_ns)) - max(start_ns, coalesce(:since_ns, start_ns)), cpu, sample_id, file
FROM span
WHERE iif(state = 'running', after <> 'running', after IN ('running', 'woken'))
  AND (:since_ns IS NULL OR end_ns > :since_ns) AND (:until_ns IS NULL OR start_ns < :until_ns)
  AND (:only_pid IS NULL OR pid = :only_pid) AND (:only_tid IS NULL OR tid = :only_tid)
  AND (:only_comm IS NULL OR comm = :only_comm) AND (:only_cpu IS NULL OR cpu = :only_cpu)
ORDER BY file, tid, start_ns
