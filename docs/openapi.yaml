openapi: 3.0.3
info:
  title: A loomtools workspace
  version: "1"
  description: >-
    The routes that `loomtools serve -w DIR` adds below /v1/. docs/remote.md explains
    sessions and keys. Replies may gain fields.
security:
  - token: []
paths:
  /v1/tools:
    parameters: &session
      - $ref: "#/components/parameters/Client"
      - $ref: "#/components/parameters/Session"
      - $ref: "#/components/parameters/Received"
    get:
      summary: The root, and all the tools by name
      responses:
        "200":
          description: The workspace's description.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Description" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/calls:
    parameters: *session
    post:
      summary: Run a call
      description: >-
        A call that fails still has the status 200, and an outcome that says so. A call with a
        key goes on if the connection breaks. One without a key is then cancelled.
      parameters:
        - $ref: "#/components/parameters/Key"
        - $ref: "#/components/parameters/Progress"
        - $ref: "#/components/parameters/TextOnly"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Call" }
      responses:
        "200":
          description: The outcome, or with `Accept` naming application/x-ndjson, a stream that ends with it.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Outcome" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Stream" }
        default: { $ref: "#/components/responses/Failure" }
    delete:
      summary: Cancel this client's call that has a key, even before it has arrived
      parameters:
        - { name: Idempotency-Key, in: header, required: true, schema: { type: string } }
      responses:
        "204": { description: "It is cancelled, or had finished." }
        default: { $ref: "#/components/responses/Failure" }
  /v1/session:
    parameters: *session
    get:
      summary: Keep the session from expiring
      responses:
        "204": { description: The session is open. }
        default: { $ref: "#/components/responses/Failure" }
    delete:
      summary: End the session, with its calls and its jobs
      responses:
        "204": { description: It has ended. }
        default: { $ref: "#/components/responses/Failure" }
  /v1/files:
    parameters: *session
    get:
      summary: A directory as a tar stream
      description: Hidden paths, sockets, FIFOs and devices are left out. A failure on the way breaks the connection.
      parameters:
        - $ref: "#/components/parameters/Dir"
        - name: skip_ignored
          in: query
          description: Leave out what git ignores.
          schema: { type: boolean }
      responses:
        "200":
          description: The archive.
          content:
            application/x-tar:
              schema: { type: string, format: binary }
        default: { $ref: "#/components/responses/Failure" }
    put:
      summary: Unpack a tar stream, all of it or none, beside the files that are there
      parameters:
        - $ref: "#/components/parameters/Dir"
        - name: unrecorded
          in: query
          description: Keep it out of the history, so that it cannot be undone.
          schema: { type: boolean }
      requestBody:
        required: true
        content:
          application/x-tar:
            schema: { type: string, format: binary }
      responses:
        "200":
          description: How many files were written, and the entries that no tool may write.
          content:
            application/json:
              schema:
                type: object
                required: [files]
                properties:
                  files: { type: integer }
                  skipped: { $ref: "#/components/schemas/Strings" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/history:
    parameters: *session
    get:
      summary: A page of the history, of all clients, oldest first
      parameters:
        - { name: before, in: query, description: Only entries with a lower id., schema: { type: integer } }
        - { name: limit, in: query, description: Only the newest so many., schema: { type: integer } }
        - { name: id, in: query, description: Only this entry., schema: { type: integer } }
      responses:
        "200":
          description: The entries. `next` is the `before` of the older page, if there is one.
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
                  next: { type: integer }
        default: { $ref: "#/components/responses/Failure" }
  /v1/history/diff:
    parameters: *session
    get:
      summary: One entry's changes, as a unified diff
      parameters:
        - { name: id, in: query, required: true, schema: { type: integer } }
      responses:
        "200":
          description: The diff.
          content:
            text/x-diff:
              schema: { type: string }
        default: { $ref: "#/components/responses/Failure" }
  /v1/diff:
    parameters: *session
    get:
      summary: The net change, as a patch that git apply takes
      parameters:
        - { name: since, in: query, description: The first entry that counts., schema: { type: integer } }
        - { name: until, in: query, description: The last entry that counts., schema: { type: integer } }
        - { name: path, in: query, description: Only this file or directory., schema: { type: string } }
      responses:
        "200":
          description: The patch.
          content:
            text/x-diff:
              schema: { type: string }
            application/x-ndjson:
              schema:
                type: string
                description: >-
                  Lines of {"patch": BASE64}, which join up to the patch, and then one
                  {"summary": {"files": […], "omitted": […]}} that names what it holds and leaves out.
        default: { $ref: "#/components/responses/Failure" }
  /v1/changes:
    parameters: *session
    get:
      summary: A page of the net change, file by file, for a person to look at
      parameters:
        - { name: since, in: query, description: The first entry that counts., schema: { type: integer } }
        - { name: until, in: query, description: The last entry that counts., schema: { type: integer } }
        - { name: path, in: query, description: Only this file or directory., schema: { type: string } }
        - { name: offset, in: query, description: The `next` of the page before., schema: { type: integer } }
        - { name: ignored, in: query, description: Also read the files that git ignores., schema: { type: boolean } }
        - { name: counts_only, in: query, description: Leave out diffs and pictures., schema: { type: boolean } }
      responses:
        "200":
          description: Up to 200 files.
          content:
            application/json:
              schema:
                type: object
                required: [files]
                properties:
                  files: { type: array, items: { $ref: "#/components/schemas/ComparedFile" } }
                  next: { type: integer }
                  left: { type: integer, description: How many files the later pages have at most. }
        default: { $ref: "#/components/responses/Failure" }
  /v1/undo:
    parameters: *session
    post:
      summary: Undo as a person does, who may take back any client's calls
      parameters:
        - $ref: "#/components/parameters/Key"
        - $ref: "#/components/parameters/Progress"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                steps: { type: integer }
                to: { type: integer }
                id: { type: integer }
                path: { type: string }
                force: { type: boolean }
                dry_run: { type: boolean }
      responses:
        "200":
          description: What was undone.
          content:
            application/json:
              schema:
                type: object
                required: [files, text]
                properties:
                  files: { $ref: "#/components/schemas/Files" }
                  text: { type: string }
                  id: { type: integer, description: The undo's own entry. }
                  undid: { type: array, items: { type: integer } }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Stream" }
        default: { $ref: "#/components/responses/Failure" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: The server's LOOM_SERVER_TOKEN. }
  parameters:
    Client:
      name: Loom-Client
      in: header
      description: A name that the client chooses at random. Requests without one share a session.
      schema: { type: string, maxLength: 256 }
    Session:
      name: Loom-Session
      in: header
      description: The header of this name from an earlier reply. If that session has ended, the status is 410 and nothing runs.
      schema: { type: string }
    Received:
      name: Loom-Received
      in: header
      description: Keys, separated by spaces, whose replies the server need not keep any longer.
      schema: { type: string }
    Key:
      name: Idempotency-Key
      in: header
      description: A repeat with the same key joins the first request, or gets its reply.
      schema: { type: string, maxLength: 256 }
    Progress:
      name: progress
      in: query
      description: With false, a stream holds only the reply and empty lines.
      schema: { type: boolean, default: true }
    TextOnly:
      name: text_only
      in: query
      description: With true, a large result may be cut to about what the text shows, for a client that uses only the text.
      schema: { type: boolean, default: false }
    Dir:
      name: dir
      in: query
      description: A directory of the workspace. The default is the root.
      schema: { type: string }
  responses:
    Failure:
      description: The request was refused, or failed.
      content:
        application/json:
          schema:
            type: object
            required: [error, retryable]
            properties:
              error: { type: string }
              kind: { type: string, description: As in a call's error. }
              hint: { type: string }
              retryable: { type: boolean }
  schemas:
    Strings: { type: array, items: { type: string } }
    Files:
      type: array
      items:
        type: object
        required: [path, action]
        properties:
          path: { type: string }
          action: { type: string, enum: [add, update, delete] }
    Description:
      type: object
      required: [root, idle_secs, tools]
      properties:
        root: { type: string }
        idle_secs: { type: number, description: How long a session outlives its client's last request. }
        tools:
          type: array
          items:
            type: object
            required: [name, description, input_schema, read_only, open_world]
            properties:
              name: { type: string }
              description: { type: string }
              input_schema: { type: object }
              output_schema: { type: object }
              read_only: { type: boolean }
              open_world: { type: boolean }
              reason: { type: string, description: "Why the tool is not on offer, if it is not." }
    Call:
      type: object
      required: [name]
      properties:
        id: { oneOf: [{ type: string }, { type: number }] }
        name: { type: string }
        arguments: { oneOf: [{ type: object }, { type: string }] }
        form: { type: string, description: Set by package modelapi for a provider's own tools. }
    Outcome:
      type: object
      required: [id, name, ok, text]
      properties:
        id: { oneOf: [{ type: string }, { type: number }] }
        name: { type: string }
        ok: { type: boolean }
        result: { description: "For programs, if ok." }
        error:
          type: object
          required: [kind, message]
          properties:
            kind: { type: string }
            message: { type: string }
            hint: { type: string }
        text: { type: string, description: For the model. }
        notes: { $ref: "#/components/schemas/Strings" }
        images:
          type: array
          items: { $ref: "#/components/schemas/Image" }
    Image:
      type: object
      properties:
        mime_type: { type: string }
        data: { type: string, format: byte }
    ComparedFile:
      type: object
      required: [path, action, added, removed]
      properties:
        path: { type: string }
        action: { type: string, enum: [add, update, delete] }
        ignored: { type: boolean }
        added: { type: integer }
        removed: { type: integer }
        diff: { type: string, description: Unified hunks. }
        before: { $ref: "#/components/schemas/Image" }
        after: { $ref: "#/components/schemas/Image" }
        notes: { $ref: "#/components/schemas/Strings" }
    Stream:
      type: string
      description: >-
        JSON Lines. Any number of {"progress": {"message": TEXT, "output": BASE64}}, with an empty
        line every 10 s, and then one {"reply": …} with what application/json would have given,
        or one {"failure": …} with the body of a failure.
    Entry:
      type: object
      required: [id, time, name, files]
      properties:
        id: { type: integer }
        time: { type: string, format: date-time }
        name: { type: string }
        command: { type: string }
        files: { $ref: "#/components/schemas/Files" }
        toolset: { type: string }
        call_id: { type: string }
        step: { type: boolean }
        undone: { type: boolean }
        undoes: { type: array, items: { type: integer } }
        git: { $ref: "#/components/schemas/Strings" }
        ignored: { $ref: "#/components/schemas/Files" }
        outside: { $ref: "#/components/schemas/Strings" }
