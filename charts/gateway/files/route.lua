-- Chooses the cluster, the shard and the range of partitions, from the path for REST and from the SDK's headers otherwise.
function envoy_on_request(request)
  local headers = request:headers()
  headers:remove("quoth-identity")
  headers:remove("quoth-cluster")

  local path = headers:get(":path")
  if not (path:find("^/v1/") or path:find("^/quoth%.v1%.Quoth/")) then
    return
  end
  local dataset = path:match("^/v1/datasets/([^/?]+)/") or headers:get("quoth-dataset")
  local shard = path:match("^/v1/datasets/[^/?]+/shards/(%d+)/") or headers:get("quoth-shard")
  if not dataset then
    request:respond({ [":status"] = "400" }, "the gateway needs the header quoth-dataset, and for an exchange quoth-shard")
    return
  end
  headers:replace("quoth-cluster", "dataset/" .. dataset)
  local partition = headers:get("quoth-partition")
  if partition then
    local prefix = partition:match("^(%x%x)%x%x$")
    if not prefix then
      request:respond({ [":status"] = "400" }, "the header quoth-partition must be four hex digits")
      return
    end
    request:streamInfo():dynamicMetadata():set("envoy.lb", "prefix", prefix:lower())
    -- A partition's description names no shard. Only the first shard's pods hold every version.
    shard = shard or "0"
  end
  if shard then
    request:streamInfo():dynamicMetadata():set("envoy.lb", "shard", shard)
  end
end
