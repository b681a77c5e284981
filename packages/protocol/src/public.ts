// What `import … from 'tether-agent'` gives. Every name here is kept in later releases.
export { Client, connect } from './client.ts';
export { PROTOCOL_VERSION } from './constants.ts';
export { type ErrorCode, TetherError } from './errors.ts';
export type { ConnectOptions } from './route.ts';
export type {
  Attachment,
  Delta,
  Item,
  ItemOf,
  MethodName,
  Notification,
  NotificationName,
  Outcome,
  Params,
  Result,
  SessionEvent,
  SessionSummary,
  Settings,
  Snapshot,
  State,
} from './schemas/index.ts';
export { isOpen, View } from './view.ts';
