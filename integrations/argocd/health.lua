-- Argo CD's health check for MapReduceJob and CronMapReduceJob.
local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the kmr operator" }
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready or {}

local health = { status = "Progressing", message = ready.message }
if conditions.Stalled then
  health.status = "Degraded"
elseif ready.reason == "Suspended" then
  health.status = "Suspended"
elseif (status.lastFailedTime or "") > (status.lastSuccessfulTime or "") then
  health = { status = "Degraded", message = "the latest job failed at " .. status.lastFailedTime }
elseif ready.status == "True" then
  health.status = "Healthy"
end
return health
