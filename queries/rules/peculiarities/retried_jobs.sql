-- Kubernetes accepts a Job whose pods a quota refuses, and its controller keeps trying to create them.
create macro _if_retried(is_retried, outcome, is_too_big) as
case when is_retried and outcome = 'rejected' then if(is_too_big, 'stuck', 'waits') else outcome end;
