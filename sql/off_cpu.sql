-- time that threads spent blocked or waiting for a CPU, by the stack at which they left it
--
-- thread_state says what the recording needs. Stacks need sched:sched_switch or context-switches samples with -g.
--
-- comm TEXT: the thread's name
-- off_ns INTEGER: all the time off the CPU
-- blocked_ns INTEGER: the part of it blocked
-- waiting_ns INTEGER: the part of it waiting for a CPU
-- switches INTEGER: how often it left the CPU
-- share REAL: percentage of all time off the CPU
-- stack TEXT: as in sample; NULL if no sample was taken
-- Parameters: trace, @filters, -only_binary, -only_event
-- Columns: comm, tid, off_ns, blocked_ns, waiting_ns, switches, share, bar, stack, pid
WITH absence AS (
    SELECT pid, tid, comm, state, duration_ns, sample_id,
           lag(state, 1, 'running') OVER thread = 'running' OR state = 'blocked'
               OR lag(start_ns + duration_ns) OVER thread <> start_ns AS is_first
    FROM temp.armtrace_thread_state(:trace)
    WHERE @filters(thread_state)
    WINDOW thread AS (PARTITION BY file, tid ORDER BY start_ns)
), place AS (
    SELECT pid, tid, comm, sum(duration_ns) AS off_ns, sum(iif(state = 'blocked', duration_ns, 0)) AS blocked_ns,
           sum(is_first) AS switches,
           iif(sample_id IS NULL, NULL, (SELECT stack FROM temp.armtrace_sample(:trace) WHERE id = sample_id)) AS stack
    FROM absence
    WHERE state <> 'running'
    GROUP BY pid, tid, comm, stack
)
SELECT comm, tid, off_ns, blocked_ns, off_ns - blocked_ns, switches, round(100 * off_ns / total(off_ns) OVER (), 2),
       armtrace_bar(off_ns, total(off_ns) OVER ()), stack, pid
FROM place
ORDER BY off_ns DESC, pid, tid, stack;
SELECT 'this recording does not show when threads came back to a CPU; record with --switch-events, or with '
       || '-a -e sched:sched_switch'
WHERE NOT EXISTS (SELECT 1 FROM temp.armtrace_thread_state(:trace))
