local function volume(side)
    return side and tonumber(side.fields.volume)
end

function before_write(event)
    local old, new = volume(event.before), volume(event.after)
    if old and new and new > old then
        return `a sample cannot grow from {old} to {new} ml`
    end
end

function after_write(event)
    if volume(event.after) == 0 and event.after.fields.status == "stored" then
        rootnote.call("update_record", { note = event.path, fields = { status = "used" }, reason = "It is empty" })
    end
end
